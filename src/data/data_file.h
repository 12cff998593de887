#pragma once

#include <string>
#include <string_view>

#include "core/json_limits.h"

namespace bistable {

inline constexpr size_t kMaxRowBytes = size_t{16} << 20U;
inline constexpr JsonLimits kRowLimits{.string_bytes = kMaxRowBytes};

// A carriage return ends a line too: alone in old files, and before a line feed on Windows.
std::string with_line_feeds(std::string_view text);

// The bytes of a data file, and the name that errors give it.
struct DataFile {
  std::string name;
  std::string text;
  std::string extension = {};  // where it is empty, the name's holds

  enum class Holds : uint8_t { kRows, kRunningText };

  // The file at `path`, which may be on the hub, or, if that is empty, the built-in file `fallback_asset`.
  static DataFile read(const std::string& path, std::string_view fallback_asset = {}, Holds holds = Holds::kRows);

  // The extension, in lower case.
  [[nodiscard]] std::string kind() const;
  // In UTF-8, without a byte order mark. Fails, naming the line, unless it is UTF-8 or marked as UTF-16.
  [[nodiscard]] std::string checked_text() const;
};

}  // namespace bistable
