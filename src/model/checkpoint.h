#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <string>

#include "model/stored_model.h"
#include "model/stored_tensor.h"

namespace bistable {

// Code, pickles and other weights that lie beside these are never carried over.
inline constexpr std::array kCompanionFiles{"generation_config.json",
                                            "tokenizer.json",
                                            "tokenizer.model",
                                            "tokenizer_config.json",
                                            "special_tokens_map.json",
                                            "added_tokens.json",
                                            "chat_template.jinja",
                                            "vocab.json",
                                            "merges.txt"};

// A Hugging Face folder whose tensors are exactly those that its config calls for.
class Checkpoint final : public StoredModel {
 public:
  explicit Checkpoint(const fs::path& folder);

  [[nodiscard]] const Json& config() const { return config_; }
  [[nodiscard]] const Architecture& architecture() const override { return architecture_; }
  [[nodiscard]] const WeightFiles& files() const { return files_; }
  [[nodiscard]] Json hashes() const override;

  // As stored. Their pages are given back when they go.
  [[nodiscard]] at::Tensor rows(const std::string& name, int64_t first, int64_t count) const override {
    return read_slice(files_, name, first, count);
  }
  // That of the projections.
  [[nodiscard]] at::ScalarType stored_type() const;
  // A pass reads every other tensor whole, but of this one only its own tokens.
  void require_finite_embedding() const;

 private:
  Json config_;
  Architecture architecture_;
  WeightFiles files_;
};

// Fails unless the files hold each of `parts` as a weight of its shape. Returns what else they hold that loaders heed.
std::vector<std::string> unexpected_tensors(const fs::path& folder, const WeightFiles& files, const Architecture& model,
                                            std::vector<Part> parts);

// Whether a head is stored beside the embedding, with other values.
bool stored_head_differs(const WeightFiles& files);

// A model's tensors, by their names in a checkpoint.
using TensorOf = std::function<at::Tensor(const std::string& name)>;

// {name, sha256} for each that is there.
Json hashes_of_files(const std::set<fs::path>& paths);
// The same for each file that decides what the model does.
Json file_hashes(const fs::path& folder, const WeightFiles& files);

}  // namespace bistable
