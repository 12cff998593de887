#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "io/safetensors.h"

namespace bistable {

inline constexpr const char* kConfigName = "config.json";
inline constexpr const char* kWeightsName = "model.safetensors";
inline constexpr const char* kShardIndexName = "model.safetensors.index.json";

// Each shard that an index names, with the tensors that it places there. A shard is a .safetensors file beside it.
std::map<std::string, std::set<std::string>> read_shard_index(const fs::path& path);

// The weights of a model folder: model.safetensors, or else the shards that model.safetensors.index.json names.
class WeightFiles {
 public:
  explicit WeightFiles(const fs::path& folder);

  [[nodiscard]] const std::vector<std::unique_ptr<SafetensorsFile>>& files() const { return files_; }
  // Each tensor's name, and the one file that holds it.
  [[nodiscard]] const std::map<std::string, const SafetensorsFile*>& holders() const { return holders_; }
  [[nodiscard]] const TensorInfo& info(const std::string& name) const {
    return holders_.at(name)->tensors().at(name).info;
  }

 private:
  const SafetensorsFile& add_file(const fs::path& path);
  void add_shards(const fs::path& index);

  std::vector<std::unique_ptr<SafetensorsFile>> files_;
  std::map<std::string, const SafetensorsFile*> holders_;
};

inline constexpr int64_t kShardBytes = 5'000'000'000;

// Writes one file, or shards and their index when the tensors pass `shard_bytes`. See write_safetensors.
void write_weight_files(const fs::path& folder, const std::map<std::string, TensorInfo>& tensors,
                        const std::map<std::string, std::string>& metadata,
                        const std::function<std::string_view(const std::string& name)>& bytes_of,
                        int64_t shard_bytes = kShardBytes);

}  // namespace bistable
