#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/files.h"

namespace bistable {

inline constexpr size_t kMaxHeaderBytes = 100'000'000;
inline constexpr size_t kMaxTensors = 250'000;
inline constexpr size_t kMaxRank = 16;

struct TensorInfo {
  std::string dtype;  // as the format spells it: "BF16", "F32", ...
  std::vector<int64_t> shape;
};

// The bytes that the tensor takes in a file. Errors start with `source`.
int64_t stored_size(const TensorInfo& info, std::string_view source);

struct StoredTensor {
  TensorInfo info;
  std::string_view bytes;  // inside the mapping, with no promise of alignment
};

// One safetensors file, checked against the format's rules and mapped.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(const fs::path& path);

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] const MappedFile& mapping() const { return mapping_; }
  [[nodiscard]] const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }
  [[nodiscard]] const std::map<std::string, std::string>& metadata() const { return metadata_; }

 private:
  fs::path path_;
  MappedFile mapping_;
  std::map<std::string, StoredTensor> tensors_;
  std::map<std::string, std::string> metadata_;
};

// Asks for one tensor at a time, so that the caller never needs them all in memory. The bytes that `bytes_of`
// returns stay valid until it is called again.
void write_safetensors(const fs::path& path, const std::map<std::string, TensorInfo>& tensors,
                       const std::map<std::string, std::string>& metadata,
                       const std::function<std::string_view(const std::string& name)>& bytes_of);

}  // namespace bistable
