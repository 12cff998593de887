#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.h"
#include "kernels/token_tree.h"

namespace bistable {

// Llama 3's stretching of the slow rotary frequencies.
struct RopeScaling {
  double factor = 1;
  double low_frequency_factor = 1;
  double high_frequency_factor = 1;
  double original_context = 1;

  bool operator==(const RopeScaling&) const = default;
};

struct Rope {
  double theta = 0;
  std::optional<RopeScaling> scaling;
  std::vector<float> divisors = {};  // of each frequency, which is how a GGUF file holds the scaling

  bool operator==(const Rope&) const = default;
};

// What config.json says about the function that the weights compute.
struct Architecture {
  int64_t layers = 0;
  int64_t hidden = 0;
  int64_t intermediate = 0;
  int64_t vocabulary = 0;
  int64_t context = 0;
  Heads heads;
  float norm_epsilon = 0;
  bool tied_head = false;
  Rope rope;
  bool qkv_bias = false;
  bool attention_out_bias = false;
  bool mlp_bias = false;
  bool head_norms = false;
  int64_t window = 0;
  std::vector<bool> windowed;  // for each layer, whether its attention keeps to the window

  // Refuses, by name, whatever the decoder does not compute exactly. Errors start with `source`.
  static Architecture from_config(const Json& config, std::string_view source);

  [[nodiscard]] int64_t qkv_width() const { return heads.query_width() + (2 * heads.key_width()); }
  [[nodiscard]] std::vector<float> rope_frequencies() const;
};

// Whether transformers 4 and 5 would each find rotary settings in config.json, and not the same.
bool rope_spellings_disagree(const Json& config);

}  // namespace bistable
