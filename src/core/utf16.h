#pragma once

#include <string>
#include <string_view>

namespace bistable {

inline bool has_utf16_mark(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

// Text in UTF-8 if it starts with UTF-16's byte order mark, and otherwise as it is. Errors start with `source`.
std::string from_any_utf16(std::string bytes, std::string_view source);

}  // namespace bistable
