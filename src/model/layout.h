#pragma once

#include <compare>
#include <span>
#include <string>
#include <vector>

#include "model/architecture.h"
#include "quant/scheme.h"

// The one place that knows a model's tensors: their names, their shapes and their use.
namespace bistable {

enum class Role : uint8_t {
  kEmbedding,
  kAttentionNorm,
  kQkv,
  kQueryNorm,
  kKeyNorm,
  kAttentionOut,
  kMlpNorm,
  kGateUp,
  kDown,
  kFinalNorm,
  kHead
};

// A weight as the decoder uses it. Matrices that read the same input are stacked into one.
struct WeightId {
  Role role;
  int64_t layer = 0;  // or the tile, of the embedding and the head
  bool bias = false;  // in place of the projection's matrix

  auto operator<=>(const WeightId&) const = default;
};

inline constexpr std::string_view kEmbeddingName = "model.embed_tokens.weight";
inline constexpr std::string_view kHeadName = "lm_head.weight";

// The embedding, in a model that ties the two.
WeightId head_id(const Architecture& model, int64_t tile = 0);

inline bool is_tiled(Role role) { return role == Role::kEmbedding || role == Role::kHead; }

bool has_bias(const Architecture& model, Role role);

// Each weight once, in the order of use.
std::vector<WeightId> all_weights(const Architecture& model);

// In the order in which their rows are stacked.
std::vector<Part> parts_of(const Architecture& model, WeightId id);

std::vector<int64_t> stacked_shape(std::span<const Part> parts);

std::vector<Part> all_parts(const Architecture& model);

int64_t parameter_count(const Architecture& model);

}  // namespace bistable
