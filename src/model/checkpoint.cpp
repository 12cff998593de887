#include "model/checkpoint.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>
#include <set>

#include "core/error.h"
#include "core/hash.h"
#include "io/json_file.h"
#include "kernels/adam.h"

namespace bistable {
namespace {

constexpr const char* kConfigName = "config.json";

// Code, pickles and other weights that lie beside these are never carried over.
constexpr std::array kCompanionFiles{"generation_config.json",
                                     "tokenizer.json",
                                     "tokenizer_config.json",
                                     "special_tokens_map.json",
                                     "added_tokens.json",
                                     "chat_template.jinja",
                                     "vocab.json",
                                     "merges.txt"};

const std::map<std::string, at::ScalarType>& weight_types() {
  static const std::map<std::string, at::ScalarType> types{
      {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}};
  return types;
}

void require_finite(const at::Tensor& tensor, const fs::path& file, const std::string& name) {
  if (!std::isfinite(kernels::sum_of_squares(tensor.scalar_type() == at::kHalf ? tensor.to(at::kFloat) : tensor))) {
    fail("{}: {} holds values that are NaN, infinite or too large to compute with", file, name);
  }
}

}  // namespace

Checkpoint::Checkpoint(const fs::path& folder)
    : folder_(folder),
      config_(read_json_object(folder / kConfigName)),
      architecture_(Architecture::from_config(config_, (folder / kConfigName).string())),
      files_(folder) {
  check_tensors();
}

void Checkpoint::check_tensors() const {
  const auto& holders = files_.holders();
  std::vector<Part> parts = all_parts(architecture_);
  const Part embedding = parts.front();
  const bool spare_head = architecture_.tied_head && holders.contains(std::string(kHeadName));
  if (spare_head) parts.push_back({std::string(kHeadName), embedding.shape});

  std::set<std::string> expected;
  for (const Part& part : parts) {
    expected.insert(part.name);
    if (!holders.contains(part.name)) fail("{}: the tensor {} is missing", folder_, part.name);
    const SafetensorsFile& file = *holders.at(part.name);
    const TensorInfo& info = file.tensors().at(part.name).info;
    if (info.shape != part.shape) {
      fail("{}: {} has the shape {}, but {} calls for {}", file.path(), part.name, info.shape, kConfigName, part.shape);
    }
    if (!weight_types().contains(info.dtype)) {
      fail("{}: {} is of type {}; weights must be F32, F16 or BF16", file.path(), part.name, info.dtype);
    }
  }
  for (const auto& [name, file] : holders) {
    // Old checkpoints store the rotary frequencies, which every loader ignores.
    if (!expected.contains(name) && !name.ends_with(".rotary_emb.inv_freq")) {
      fail("{}: the tensor {} is no part of the model that {} describes", file->path(), name, kConfigName);
    }
  }
  if (spare_head && !tensor(embedding.name).equal(tensor(parts.back().name))) {
    fail("{}: {} ties the head to the embedding, but {} differs from it, so loaders would compute different models",
         folder_, kConfigName, kHeadName);
  }
}

at::Tensor Checkpoint::tensor(const std::string& name) const {
  const SafetensorsFile* file = files_.holders().at(name);
  const StoredTensor& stored = file->tensors().at(name);
  const at::ScalarType type = weight_types().at(stored.info.dtype);
  at::Tensor tensor;
  if (reinterpret_cast<uintptr_t>(stored.bytes.data()) % at::elementSize(type) == 0) {
    const auto release = [file, bytes = stored.bytes](void*) { file->mapping().release(bytes); };
    tensor = at::from_blob(const_cast<char*>(stored.bytes.data()), stored.info.shape, release, type);
  } else {
    tensor = at::empty(stored.info.shape, type);
    std::memcpy(tensor.data_ptr(), stored.bytes.data(), stored.bytes.size());
  }
  require_finite(tensor, file->path(), name);
  return tensor;
}

void write_checkpoint(const fs::path& folder, const Checkpoint& source, std::map<std::string, std::string> metadata,
                      const std::function<at::Tensor(const std::string& name)>& tensor_of) {
  Json config = source.config();
  config["torch_dtype"] = "bfloat16";
  if (config.contains("dtype")) config["dtype"] = "bfloat16";
  config.erase("auto_map");
  // transformers 4 ignores rope_parameters, so say the same in its spelling too.
  config["rope_theta"] = source.architecture().rope.theta;
  if (source.architecture().rope.scaling && config["rope_scaling"].is_null()) {
    config["rope_scaling"] = Json(config["rope_parameters"]);
  }
  write_file(folder / kConfigName, dump_json(config) + "\n");
  for (const char* name : kCompanionFiles) {
    if (is_present(source.folder() / name)) write_file(folder / name, read_file(source.folder() / name));
  }

  std::map<std::string, TensorInfo> tensors;
  for (Part& part : all_parts(source.architecture())) tensors[part.name] = {"BF16", std::move(part.shape)};
  metadata["format"] = "pt";
  at::Tensor current;
  write_weight_files(folder, tensors, metadata, [&](const std::string& name) {
    current = tensor_of(name).to(at::kCPU, at::kBFloat16).contiguous();
    require_finite(current, "the model to be saved", name);
    return std::string_view(static_cast<const char*>(current.const_data_ptr()), current.nbytes());
  });
}

std::map<std::string, std::string> file_hashes(const Checkpoint& checkpoint) {
  std::vector<fs::path> paths{checkpoint.folder() / kConfigName};
  for (const char* name : kCompanionFiles) paths.push_back(checkpoint.folder() / name);
  for (const auto& file : checkpoint.files().files()) paths.push_back(file->path());
  std::map<std::string, std::string> hashes;
  for (const fs::path& path : paths) {
    if (is_present(path)) hashes[path.filename().string()] = sha256(MappedFile(path).bytes());
  }
  return hashes;
}

}  // namespace bistable
