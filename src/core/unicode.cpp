#include "core/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "core/error.h"

namespace bistable {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

struct Character {
  int32_t code;  // negative for bytes that are not UTF-8
  size_t size;
};

const utf8proc_uint8_t* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
}

Character decode(std::string_view bytes) {
  int32_t code = -1;
  const auto size = utf8proc_iterate(unsigned_bytes(bytes), std::ssize(bytes), &code);
  return size > 0 ? Character{code, static_cast<size_t>(size)} : Character{-1, 1};
}

// A broken sequence spans the longest start that could still have become a character. From the third byte on, any
// continuation byte is as good as another, so one completion decides that.
Character first_character(std::string_view bytes) {
  Character first = decode(bytes);
  if (first.code >= 0) return first;
  for (size_t size = 2; size <= std::min<size_t>(3, bytes.size()); ++size) {
    if (decode(std::string(bytes.substr(0, size)) + "\x80\x80").size > size) first.size = size;
  }
  return first;
}

// Joins rewrite(code, bytes) over the characters.
template <typename Rewrite>
std::string rewrite_characters(std::string_view text, Rewrite rewrite) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const auto [code, size] = first_character(text);
    result += code < 0 ? kReplacement : rewrite(code, text.substr(0, size));
    text.remove_prefix(size);
  }
  return result;
}

bool steers_terminal(int32_t code) {
  constexpr std::array kDirectionMarks = {0x061C, 0x200E, 0x200F};
  return utf8proc_category(code) == UTF8PROC_CATEGORY_CC || std::ranges::count(kDirectionMarks, code) != 0 ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

std::string spell_out_controls(std::string_view text, bool keep_layout) {
  std::string spelling;
  return rewrite_characters(text, [&](int32_t code, std::string_view bytes) -> std::string_view {
    if (!steers_terminal(code) || (keep_layout && (code == '\n' || code == '\t'))) return bytes;
    spelling = code < 0x80 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
    return spelling;
  });
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto [code, size] = decode(bytes);
    if (code < 0) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

std::vector<CodePoint> code_points(std::string_view text) {
  std::vector<CodePoint> points;
  for (size_t offset = 0; offset < text.size();) {
    const auto [code, size] = first_character(text.substr(offset));
    points.push_back({code < 0 ? decode(kReplacement).code : code, offset});
    offset += size;
  }
  return points;
}

std::string to_valid_utf8(std::string_view bytes) {
  return rewrite_characters(bytes, [](int32_t, std::string_view character) { return character; });
}

std::string_view trimmed(std::string_view text) {
  constexpr const char* kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

bool is_blank(std::string_view text) { return trimmed(text).empty(); }

std::string fold_case(std::string_view text) {
  const std::string valid = to_valid_utf8(text);
  utf8proc_uint8_t* folded = nullptr;
  const auto size = utf8proc_map(unsigned_bytes(valid), std::ssize(valid), &folded,
                                 static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(folded, std::free);
  if (size < 0) fail("cannot fold the case of {}: {}", excerpt(text), utf8proc_errmsg(size));
  return {folded, folded + size};
}

std::string printable(std::string_view text) { return spell_out_controls(text, /*keep_layout=*/true); }

std::string printable_line(std::string_view text) { return spell_out_controls(text, false); }

std::string excerpt(std::string_view text, size_t max_bytes) {
  return fmt::format("'{}{}'", spell_out_controls(text.substr(0, max_bytes), /*keep_layout=*/false),
                     text.size() > max_bytes ? "..." : "");
}

}  // namespace bistable
