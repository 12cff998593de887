#include "model/checkpoint_writer.h"

#include "model/stored_tensor.h"

namespace bistable {

void write_checkpoint(const fs::path& folder, const Checkpoint& source, SaveAs save_as,
                      std::map<std::string, std::string> metadata, const TensorOf& tensor_of) {
  Json config = source.config();
  if (save_as == SaveAs::kBf16) {
    config["torch_dtype"] = "bfloat16";
    if (config.contains("dtype")) config["dtype"] = "bfloat16";
  }
  config.erase("auto_map");
  config.erase("transformers_weights");
  // transformers 4 ignores rope_parameters, so say the same in its spelling too.
  config["rope_theta"] = source.architecture().rope.theta;
  if (source.architecture().rope.scaling && config["rope_scaling"].is_null()) {
    config["rope_scaling"] = Json(config["rope_parameters"]);
  }
  write_file(folder / kConfigName, dump_json(config) + "\n");
  for (const char* name : kCompanionFiles) source.companions().copy(name, folder);

  std::map<std::string, TensorInfo> tensors;
  for (const Part& part : all_parts(source.architecture())) {
    tensors[part.name] = {save_as == SaveAs::kBf16 ? "BF16" : source.files().info(part.name).dtype, part.shape};
  }
  metadata["format"] = "pt";
  at::Tensor current;
  write_weight_files(folder, tensors, metadata, [&](const std::string& name) {
    current.reset();
    current = tensor_of(name)
                  .to(at::kCPU, save_as == SaveAs::kBf16 ? at::kBFloat16 : weight_type(source.files(), name))
                  .contiguous();
    require_finite(current, "the model to be saved", name);
    return std::string_view(static_cast<const char*>(current.const_data_ptr()), current.nbytes());
  });
}

void write_changed_copy(const fs::path& folder, const Checkpoint& source, const TensorOf& tensor_of) {
  write_checkpoint(folder, source, SaveAs::kStored, source.files().files().front()->metadata(), tensor_of);
  for (const char* name : {"README.md", "LICENSE", "LICENSE.md", "LICENSE.txt", "NOTICE", "USE_POLICY.md"}) {
    if (fs::is_regular_file(source.path() / name)) source.companions().copy(name, folder);
  }
}

}  // namespace bistable
