#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <string>

#include "io/weight_files.h"
#include "model/layout.h"

namespace bistable {

// A Hugging Face folder whose tensors are exactly those that its config calls for.
class Checkpoint {
 public:
  explicit Checkpoint(const fs::path& folder);

  [[nodiscard]] const fs::path& folder() const { return folder_; }
  [[nodiscard]] const Json& config() const { return config_; }
  [[nodiscard]] const Architecture& architecture() const { return architecture_; }
  [[nodiscard]] const WeightFiles& files() const { return files_; }

  // As stored, and read-only. It is valid while the checkpoint lives, and its pages are given back when it goes.
  // Fails if a value is not finite.
  [[nodiscard]] at::Tensor tensor(const std::string& name) const;

 private:
  void check_tensors() const;

  fs::path folder_;
  Json config_;
  Architecture architecture_;
  WeightFiles files_;
};

// Fills `folder` with a model like `source`, its tokenizer included, whose weights are `tensor_of` each part, in BF16.
void write_checkpoint(const fs::path& folder, const Checkpoint& source, std::map<std::string, std::string> metadata,
                      const std::function<at::Tensor(const std::string& name)>& tensor_of);

// The SHA-256 of each file that decides what the model does, by file name.
std::map<std::string, std::string> file_hashes(const Checkpoint& checkpoint);

}  // namespace bistable
