#include "data/data_file.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "core/assets.h"
#include "core/error.h"
#include "core/unicode.h"
#include "core/utf16.h"
#include "io/hub_files.h"

namespace bistable {

namespace {

// Refuses a line that is longer than a row may be.
class LineGauge {
 public:
  explicit LineGauge(std::string name) : name_(std::move(name)) {}

  void operator()(std::string_view piece) {
    // Within a step, only the first line can be too long, and the last go on.
    constexpr size_t kStep = size_t{1} << 16U;
    for (size_t start = 0; start < piece.size(); start += kStep) {
      const std::string_view part = piece.substr(start, kStep);
      const size_t end = std::min({part.find('\n'), part.find('\r'), part.size()});
      if (offset_ + end - line_start_ > kMaxRowBytes)
        fail("{}: the line at byte {} is longer than the limit of {} bytes", name_, line_start_, kMaxRowBytes);
      if (end < part.size()) line_start_ = offset_ + part.find_last_of("\r\n") + 1;
      offset_ += part.size();
    }
  }

 private:
  std::string name_;
  size_t offset_ = 0, line_start_ = 0;
};

}  // namespace

std::string with_line_feeds(std::string_view text) {
  std::string result;
  for (char previous = 0; const char byte : text) {
    if (byte != '\n' || previous != '\r') result += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return result;
}

DataFile DataFile::read(const std::string& path, std::string_view fallback_asset, Holds holds) {
  if (path.empty()) return {std::string(fallback_asset), std::string(asset(fallback_asset))};
  const fs::path found = locate_data(path);
  DataFile file{path, "", found.extension()};
  PieceSink gauge;
  if (holds == Holds::kRows && file.kind() != ".parquet") gauge = LineGauge(path);
  // A list may stand on one line. Its limits wait for the parser if it is in UTF-16.
  if (file.kind() == ".json") {
    gauge = [json = JsonGauge(path, kRowLimits), is_utf16 = std::optional<bool>()](std::string_view piece) mutable {
      if (!is_utf16) is_utf16 = has_utf16_mark(piece);
      if (!*is_utf16) json(piece);
    };
  }
  file.text = read_file(found, kMaxTextBytes, gauge);
  return file;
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
