#include "model/stored_model.h"

#include "core/hash.h"
#include "io/gguf.h"
#include "io/json_file.h"
#include "model/checkpoint.h"
#include "model/gguf_model.h"
#include "model/quantized_folder.h"

namespace bistable {

const Precision& QuantizedModel::run_as(const Precision& asked) const {
  if (asked.scheme != nullptr)
    fail("{} is already quantized, so it runs as it is stored and not in {}; leave out --precision", path(),
         asked.name);
  return stored_;
}

bool is_quantized(const fs::path& path) {
  return is_gguf(path) || !read_json_object(path / kConfigName).value("quantization_config", Json()).is_null();
}

std::unique_ptr<QuantizedModel> open_quantized(const fs::path& path) {
  return is_gguf(path) ? open_gguf_model(path) : open_quantized_folder(path);
}

std::unique_ptr<StoredModel> open_model(const fs::path& path) {
  if (!is_quantized(path)) return std::make_unique<Checkpoint>(path);
  std::unique_ptr<QuantizedModel> model = open_quantized(path);
  if (!model->extras().empty()) fail("{}: {} is not supported", path, model->extras().front().description);
  return model;
}

std::string content_hash(const StoredModel& model) { return sha256(dump_json(model.hashes())); }

Json types_used(const StoredModel& model, const Precision& precision) {
  const auto* quantized = dynamic_cast<const QuantizedModel*>(&model);
  std::map<std::string, int64_t> counts;
  for (const Part& part : all_parts(model.architecture())) {
    if (part.use == Use::kVector) continue;
    if (quantized != nullptr) {
      ++counts[quantized->type_of(part.name).name];
    } else if (const Format* format = precision.format_for(part)) {
      ++counts[std::string(format->name())];
    }
  }
  return counts;
}

}  // namespace bistable
