#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace bistable {

struct CodePoint {
  int32_t code;
  size_t offset;  // in bytes
};

// A byte that is not UTF-8 counts as one U+FFFD.
std::vector<CodePoint> code_points(std::string_view text);

}  // namespace bistable
