#pragma once

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "io/files.h"

// ggml's own reader aborts on some malformed files, and copies every tensor. This one checks and maps.
namespace bistable {

inline constexpr size_t kMaxGgufValues = 2'500'000;

// By its name, so it need not exist yet.
bool is_gguf(const fs::path& path);

// The names of all parts, in order, if this is named like name-00002-of-00003.gguf. Otherwise only itself.
std::vector<std::string> gguf_part_names(const std::string& name);

struct GgufTensor {
  uint32_t type;
  std::vector<int64_t> shape;  // the length of a row comes last
  std::string_view bytes;
  const MappedFile* mapping;
};

class GgufFiles {
 public:
  // The bytes in a row of this type and length. It fails if there can be no such row.
  using RowBytes = std::function<int64_t(uint32_t type, int64_t length)>;

  // Any part of a split file stands for all of them.
  GgufFiles(const fs::path& path, const RowBytes& row_bytes);

  [[nodiscard]] const std::vector<fs::path>& paths() const { return paths_; }
  // The first part's keys, which are the model's.
  [[nodiscard]] const nlohmann::json& metadata() const { return metadata_; }
  [[nodiscard]] const std::map<std::string, GgufTensor>& tensors() const { return tensors_; }

 private:
  nlohmann::json add_part(const fs::path& path, const RowBytes& row_bytes);

  std::vector<fs::path> paths_;
  std::vector<std::unique_ptr<MappedFile>> mappings_;
  nlohmann::json metadata_;
  std::map<std::string, GgufTensor> tensors_;
};

}  // namespace bistable
