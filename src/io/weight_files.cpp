#include "io/weight_files.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/unicode.h"
#include "io/json_file.h"

namespace bistable {
namespace {

constexpr JsonLimits kIndexLimits{.bytes = kMaxHeaderBytes, .values = 1'000'000};

bool is_shard_name(const std::string& name) {
  return name.ends_with(".safetensors") && name.find_first_of("/\\\n\t") == std::string::npos &&
         printable(name) == name;
}

[[noreturn]] void fail_without_weights(const fs::path& folder) {
  constexpr std::array kPickleExtensions = {".bin", ".pt", ".pth", ".ckpt"};
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (std::ranges::count(kPickleExtensions, entry.path().extension()) == 0) continue;
    fail("{} has no {}. Pickle files such as {} can run code and are never opened: convert the model to safetensors",
         folder, kWeightsName, excerpt(entry.path().filename().string()));
  }
  fail_on(error, "read", folder);
  fail("{} has no weights: neither {} nor {} is there", folder, kWeightsName, kShardIndexName);
}

}  // namespace

std::map<std::string, std::set<std::string>> read_shard_index(const fs::path& path) {
  const auto index = parse_strict_json(read_json_text(path, kIndexLimits), path.string(), kIndexLimits);
  const auto weight_map = index.find("weight_map");
  if (weight_map == index.end() || !weight_map->is_object() || weight_map->empty()) {
    fail("{}: weight_map must map tensor names to files", path);
  }
  std::map<std::string, std::set<std::string>> shards;
  for (const auto& [tensor, shard] : weight_map->items()) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : shard.dump();
    if (!is_shard_name(name)) {
      fail("{}: tensor {} is placed in {}, which is not a .safetensors file in the same folder", path, excerpt(tensor),
           excerpt(name));
    }
    shards[name].insert(tensor);
  }
  return shards;
}

WeightFiles::WeightFiles(const fs::path& folder) {
  if (is_present(folder / kWeightsName)) {
    add_file(folder / kWeightsName);
  } else if (is_present(folder / kShardIndexName)) {
    add_shards(folder / kShardIndexName);
  } else {
    fail_without_weights(folder);
  }
}

const SafetensorsFile& WeightFiles::add_file(const fs::path& path) {
  const SafetensorsFile& file = *files_.emplace_back(std::make_unique<SafetensorsFile>(path));
  for (const auto& [name, tensor] : file.tensors()) {
    const auto [holder, is_new] = holders_.emplace(name, &file);
    if (!is_new) fail("{}: tensor {} is also in {}", path, excerpt(name), holder->second->path().filename());
  }
  return file;
}

// Loaders differ on whether the index or the shards decide, so the two must agree.
void WeightFiles::add_shards(const fs::path& index) {
  const auto shards = read_shard_index(index);
  for (const auto& [shard, listed] : shards) add_file(index.parent_path() / shard);
  for (const auto& file : files_) {
    const std::string shard = file->path().filename();
    const auto& listed = shards.at(shard);
    for (const auto& name : listed) {
      if (!file->tensors().contains(name))
        fail("{}: places tensor {} in {}, which lacks it", index, excerpt(name), shard);
    }
    for (const auto& [name, tensor] : file->tensors()) {
      if (!listed.contains(name))
        fail("{}: does not place tensor {} in {}, which holds it", index, excerpt(name), shard);
    }
  }
}

void write_weight_files(const fs::path& folder, const std::map<std::string, TensorInfo>& tensors,
                        const std::map<std::string, std::string>& metadata,
                        const std::function<std::string_view(const std::string& name)>& bytes_of, int64_t shard_bytes) {
  std::vector<std::map<std::string, TensorInfo>> shards(1);
  int64_t total_bytes = 0;
  int64_t last_shard_bytes = 0;
  for (const auto& [name, info] : tensors) {
    const int64_t size = stored_size(info, fmt::format("{}: tensor {}", folder, excerpt(name)));
    if (!shards.back().empty() && last_shard_bytes + size > shard_bytes) {
      shards.emplace_back();
      last_shard_bytes = 0;
    }
    shards.back().emplace(name, info);
    last_shard_bytes += size;
    total_bytes += size;
  }
  if (shards.size() == 1) {
    write_safetensors(folder / kWeightsName, tensors, metadata, bytes_of);
    return;
  }

  if (is_present(folder / kWeightsName)) fail("{} would be loaded in place of the new shards", folder / kWeightsName);
  std::map<std::string, std::string> weight_map;
  for (size_t i = 0; i < shards.size(); ++i) {
    const auto shard = fmt::format("model-{:05}-of-{:05}.safetensors", i + 1, shards.size());
    write_safetensors(folder / shard, shards[i], metadata, bytes_of);
    for (const auto& [name, info] : shards[i]) weight_map.emplace(name, shard);
  }
  const nlohmann::json index = {{"metadata", {{"total_size", total_bytes}}}, {"weight_map", weight_map}};
  write_file(folder / kShardIndexName, index.dump(2) + "\n");
}

}  // namespace bistable
