#include "model/quantized_folder.h"

#include <set>

#include "core/unicode.h"
#include "io/json_file.h"
#include "model/checkpoint.h"
#include "model/saved_rounding.h"

namespace bistable {
namespace {

FindRounding reader_for(const WeightFiles& files, const Json& settings) {
  const Json method = settings.is_object() ? settings.value("quant_method", Json()) : Json();
  if (method == "bitsandbytes") return saved_by_bitsandbytes(files);
  if (method == "compressed-tensors") return saved_by_compressed_tensors(files, settings);
  fail("quant_method {} is not supported; bitsandbytes and compressed-tensors are", excerpt(dump_json(method, -1)));
}

class QuantizedFolder final : public QuantizedModel {
 public:
  explicit QuantizedFolder(const fs::path& folder) : QuantizedModel(folder, at::kBFloat16), files_(folder) {
    Json config = read_json_object(folder / kConfigName);
    const Json settings = std::exchange(config["quantization_config"], Json());
    architecture_ = Architecture::from_config(config, (folder / kConfigName).string());
    std::vector<Part> plain;
    std::set<std::string> claimed;
    try {
      find_rounding_ = reader_for(files_, settings);
      for (const Part& part : all_parts(architecture_)) {
        const std::optional<SavedRounding> saved = part.use == Use::kVector ? std::nullopt : find_rounding_(part);
        if (!saved) {
          plain.push_back(part);
          continue;
        }
        claimed.insert(saved->tensors.begin(), saved->tensors.end());
        rounded_.emplace(part.name, Rounded{part.shape, *saved});
      }
    } catch (const Error& error) {
      fail("{}: {}", folder, error.what());
    }
    for (const std::string& name : unexpected_tensors(folder, files_, architecture_, plain)) {
      // The scales of a quantized cache concern activations alone.
      if (!claimed.contains(name) && !name.ends_with(".k_scale") && !name.ends_with(".v_scale"))
        note_extra({"the tensor " + excerpt(name), false});
    }
  }

  [[nodiscard]] const Architecture& architecture() const override { return architecture_; }
  [[nodiscard]] Json hashes() const override { return file_hashes(path(), files_); }

  [[nodiscard]] StoredType type_of(const std::string& name) const override {
    const Format* format =
        rounded_.contains(name) ? rounded_.at(name).saved.format : &cast_format(weight_type(files_, name));
    return {std::string(format->name()), format};
  }

  [[nodiscard]] at::Tensor rows(const std::string& name, int64_t first, int64_t count) const override {
    if (!rounded_.contains(name)) return read_slice(files_, name, first, count);
    // A head is read a tile at a time.
    if (latest_.first != name) {
      const auto& [shape, saved] = rounded_.at(name);
      const at::Tensor values = saved.format->decode(saved.read(), shape, at::kFloat);
      require_finite(values, path(), name);
      latest_ = {name, values};
    }
    return latest_.second.slice(0, first).slice(0, 0, count);
  }

  [[nodiscard]] Linear operand(const Part& part, const at::TensorOptions& options) const override {
    if (!rounded_.contains(part.name)) return QuantizedModel::operand(part, options);
    const SavedRounding& saved = rounded_.at(part.name).saved;
    const auto [codes, scales] = saved.read();
    require_finite(scales.contiguous(), path(), part.name);
    return saved.format->operand({codes.to(options.device()), scales.to(options.device())}, part.shape,
                                 options.dtype().toScalarType());
  }

 private:
  struct Rounded {
    std::vector<int64_t> shape;
    SavedRounding saved;
  };

  WeightFiles files_;
  Architecture architecture_;
  FindRounding find_rounding_;
  std::map<std::string, Rounded> rounded_;
  mutable std::pair<std::string, at::Tensor> latest_;
};

}  // namespace

std::unique_ptr<QuantizedModel> open_quantized_folder(const fs::path& folder) {
  return std::make_unique<QuantizedFolder>(folder);
}

}  // namespace bistable
