#include "model/checkpoint.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/hash.h"
#include "io/json_file.h"
#include "kernels/jobs.h"

namespace bistable {
namespace {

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

Json file_hashes(const fs::path& folder, const WeightFiles& files) {
  std::set<fs::path> paths{folder / kConfigName};
  for (const char* name : kCompanionFiles) paths.insert(folder / name);
  for (const auto& file : files.files()) paths.insert(file->path());
  return hashes_of_files(paths);
}

Json hashes_of_files(const std::set<fs::path>& paths) {
  std::vector<fs::path> present;
  std::ranges::copy_if(paths, std::back_inserter(present), is_present);
  std::vector<Json> hashes(present.size());
  Jobs::serial(std::ssize(present), 0).run([&](int64_t i, int /*worker*/) {
    const MappedFile file(present[i]);
    hashes[i] = {{"name", present[i].filename().string()},
                 {"sha256", sha256_of_pieces([&](const PieceSink& add) { file.skim(file.bytes(), add); })}};
  });
  return hashes;
}

}  // namespace bistable
