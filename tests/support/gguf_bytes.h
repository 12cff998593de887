#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bistable {

template <typename... Numbers>
std::string little_endian(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

inline std::string sized(const std::string& text) { return little_endian(uint64_t{text.size()}) + text; }

struct GgufEntry {
  std::string name;
  std::vector<uint64_t> dimensions;  // the length of a row comes first
  uint32_t type;
  uint64_t bytes;
};

inline std::string gguf_file(const std::vector<std::string>& keys, const std::vector<GgufEntry>& tensors, char filler) {
  const auto aligned = [](uint64_t size) { return (size + 31) / 32 * 32; };
  std::string file = "GGUF" + little_endian(3, uint64_t{tensors.size()}, uint64_t{keys.size()});
  for (const std::string& key : keys) file += key;
  uint64_t offset = 0;
  for (const auto& [name, dimensions, type, bytes] : tensors) {
    file += sized(name) + little_endian(static_cast<uint32_t>(dimensions.size()));
    for (const uint64_t length : dimensions) file += little_endian(length);
    file += little_endian(type, offset);
    offset += aligned(bytes);
  }
  file.resize(aligned(file.size()));
  return file + std::string(offset, filler);
}

}  // namespace bistable
