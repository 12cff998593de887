#include "data/data_file.h"

#include <ranges>

#include "core/assets.h"
#include "core/error.h"
#include "core/unicode.h"
#include "core/utf16.h"
#include "io/hub_files.h"

namespace bistable {

std::string with_line_feeds(std::string_view text) {
  std::string result;
  for (char previous = 0; const char byte : text) {
    if (byte != '\n' || previous != '\r') result += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return result;
}

DataFile DataFile::read(const std::string& path, std::string_view fallback_asset) {
  if (path.empty()) return {std::string(fallback_asset), std::string(asset(fallback_asset))};
  const fs::path found = locate_data(path);
  return {path, read_file(found), found.extension()};
}

std::string DataFile::kind() const {
  return fold_case(extension.empty() ? fs::path(name).extension().string() : extension);
}

std::string DataFile::checked_text() const {
  std::string decoded = from_any_utf16(text, name);
  for (int64_t number = 1; const auto& part : std::views::split(decoded, '\n')) {
    const std::string_view line(part.begin(), part.end());
    if (!is_utf8(line) || line.find('\0') != std::string_view::npos)
      fail("{}, line {}: this is not UTF-8 text; save the file as UTF-8", name, number);
    ++number;
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (decoded.starts_with(kByteOrderMark)) decoded.erase(0, kByteOrderMark.size());
  return decoded;
}

}  // namespace bistable
