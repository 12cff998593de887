#include "model/checkpoint.h"

#include <fmt/ranges.h>

#include <set>

#include "core/error.h"
#include "core/hash.h"
#include "io/json_file.h"

namespace bistable {
namespace {

// Code, pickles and other weights that lie beside these are never carried over.
constexpr std::array kCompanionFiles{"generation_config.json",
                                     "tokenizer.json",
                                     "tokenizer.model",
                                     "tokenizer_config.json",
                                     "special_tokens_map.json",
                                     "added_tokens.json",
                                     "chat_template.jinja",
                                     "vocab.json",
                                     "merges.txt"};

constexpr int64_t kRowsAtOnce = 4096;

}  // namespace

Checkpoint::Checkpoint(const fs::path& folder)
    : StoredModel(folder),
      config_(read_json_object(folder / kConfigName)),
      architecture_(Architecture::from_config(config_, (folder / kConfigName).string())),
      files_(folder) {
  for (const char* name : kCompanionFiles) require_own_file(folder, name);
  for (const std::string& name : unexpected_tensors(folder, files_, architecture_, all_parts(architecture_)))
    fail("{}: the tensor {} is no part of the model that {} describes", files_.holders().at(name)->path(), name,
         kConfigName);
}

std::vector<std::string> unexpected_tensors(const fs::path& folder, const WeightFiles& files, const Architecture& model,
                                            std::vector<Part> parts) {
  const auto& holders = files.holders();
  const bool spare_head = model.tied_head && holders.contains(std::string(kHeadName));
  if (spare_head) parts.push_back(parts_of(model, {Role::kHead})[0]);

  std::set<std::string> expected;
  for (const Part& part : parts) {
    expected.insert(part.name);
    if (!holders.contains(part.name)) fail("{}: the tensor {} is missing", folder, part.name);
    if (const TensorInfo& info = files.info(part.name); info.shape != part.shape) {
      fail("{}: {} has the shape {}, but {} calls for {}", holders.at(part.name)->path(), part.name, info.shape,
           kConfigName, part.shape);
    }
    weight_type(files, part.name);
  }
  if (spare_head && stored_head_differs(files)) {
    fail("{}: {} ties the head to the embedding, but {} differs from it, so loaders would compute different models",
         folder, kConfigName, kHeadName);
  }
  std::vector<std::string> others;
  for (const auto& [name, file] : holders) {
    // Old checkpoints store the rotary frequencies, which every loader ignores.
    if (!expected.contains(name) && !name.ends_with(".rotary_emb.inv_freq")) others.push_back(name);
  }
  return others;
}

Json Checkpoint::hashes() const { return file_hashes(path(), files_); }

at::ScalarType Checkpoint::stored_type() const {
  return weight_type(files_, parts_of(architecture_, {Role::kDown})[0].name);
}

void Checkpoint::require_finite_embedding() const {
  for (int64_t first = 0; first < architecture_.vocabulary; first += kRowsAtOnce)
    read_slice(files_, std::string(kEmbeddingName), first, kRowsAtOnce);
}

bool stored_head_differs(const WeightFiles& files) {
  const std::string head(kHeadName);
  const std::string embedding(kEmbeddingName);
  if (!files.holders().contains(head) || !files.holders().contains(embedding)) return false;
  const std::vector<int64_t>& shape = files.info(head).shape;
  if (shape.empty() || shape != files.info(embedding).shape) return true;
  if (std::ranges::count(shape, 0) > 0) return false;
  for (int64_t first = 0; first < shape[0]; first += kRowsAtOnce) {
    if (!read_slice(files, head, first, kRowsAtOnce).equal(read_slice(files, embedding, first, kRowsAtOnce)))
      return true;
  }
  return false;
}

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

Json file_hashes(const fs::path& folder, const WeightFiles& files) {
  std::set<fs::path> paths{folder / kConfigName};
  for (const char* name : kCompanionFiles) paths.insert(folder / name);
  for (const auto& file : files.files()) paths.insert(file->path());
  return hashes_of_files(paths);
}

Json hashes_of_files(const std::set<fs::path>& paths) {
  Json hashes = Json::array();
  for (const fs::path& path : paths) {
    if (!is_present(path)) continue;
    const MappedFile file(path);
    hashes.push_back({{"name", path.filename().string()},
                      {"sha256", sha256(file.bytes(), [&](std::string_view piece) { file.release(piece); })}});
  }
  return hashes;
}

}  // namespace bistable
