#pragma once

#include <memory>

#include "io/companions.h"
#include "model/layout.h"
#include "quant/precision.h"

namespace bistable {

// A model in files: a checkpoint, or somebody's quantized copy of one. Tensors go by their names in a checkpoint.
class StoredModel {
 public:
  explicit StoredModel(fs::path path) : path_(std::move(path)) {}
  virtual ~StoredModel() = default;

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] virtual const Architecture& architecture() const = 0;
  [[nodiscard]] virtual Companions companions() const { return Companions(path_); }
  // {name, sha256} for each file that decides what the model does.
  [[nodiscard]] virtual Json hashes() const = 0;

  // At most `count` rows, read-only and valid while the model lives. Fails if a value is not finite.
  [[nodiscard]] virtual at::Tensor rows(const std::string& name, int64_t first, int64_t count) const = 0;
  [[nodiscard]] at::Tensor tensor(const std::string& name) const {
    return rows(name, 0, std::numeric_limits<int64_t>::max());
  }

  // How it runs when this precision is asked for.
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): precisions last as long as the program
  [[nodiscard]] virtual const Precision& run_as(const Precision& asked) const { return asked; }

 private:
  fs::path path_;
};

// One whose weights are already rounded. rows() decodes them.
class QuantizedModel : public StoredModel {
 public:
  QuantizedModel(fs::path path, at::ScalarType products)
      : StoredModel(std::move(path)), stored_{"stored", products, nullptr} {}

  struct StoredType {
    std::string name;
    const Format* format;  // null if it can only be decoded
  };
  [[nodiscard]] virtual StoredType type_of(const std::string& name) const = 0;

  // As inference multiplies it.
  [[nodiscard]] virtual Linear operand(const Part& part, const at::TensorOptions& options) const {
    return Linear(tensor(part.name).to(options));
  }

  // A tensor or a setting that its own runtime may use, and the decoder cannot.
  struct Extra {
    std::string description;
    bool changes_outputs;  // for certain
  };
  [[nodiscard]] const std::vector<Extra>& extras() const { return extras_; }

  // As it is stored. Fails if the precision would round it again.
  [[nodiscard]] const Precision& run_as(const Precision& asked) const override;

 protected:
  void note_extra(Extra extra) { extras_.push_back(std::move(extra)); }

 private:
  Precision stored_;
  std::vector<Extra> extras_;
};

// A GGUF file, or a folder whose config has a quantization_config.
bool is_quantized(const fs::path& path);
std::unique_ptr<QuantizedModel> open_quantized(const fs::path& path);

// Either kind, to be run. Extras are an error.
std::unique_ptr<StoredModel> open_model(const fs::path& path);

// One hash for all of its files.
std::string content_hash(const StoredModel& model);

// How many matrices have each type when the model runs at this precision. Empty if none is rounded.
Json types_used(const StoredModel& model, const Precision& precision);

}  // namespace bistable
