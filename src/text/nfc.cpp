#include "text/nfc.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "text/characters.h"

namespace bistable::text {
namespace {

struct CodeRange {
  char32_t first;
  char32_t last;
};

// The marks and composing scripts of Unicode 10 to 17. To older tables they neither move nor compose.
constexpr auto kNewerThanUnicode9 = std::to_array<CodeRange>(
    {{0x7FD, 0x7FD},     {0x897, 0x89F},     {0x8CA, 0x8D3},     {0x9FE, 0x9FE},     {0xC3C, 0xC3C},
     {0xD3B, 0xD3C},     {0xEBA, 0xEBA},     {0x1715, 0x1715},   {0x1ABF, 0x1AEB},   {0x1DF6, 0x1DFA},
     {0xA82C, 0xA82C},   {0x105C0, 0x105F3}, {0x10D24, 0x10D6D}, {0x10EAB, 0x10F85}, {0x11070, 0x11070},
     {0x1133B, 0x1133B}, {0x11380, 0x113E2}, {0x1145E, 0x1145E}, {0x11839, 0x1183A}, {0x11900, 0x11A99},
     {0x11D42, 0x11F42}, {0x16100, 0x16139}, {0x16D40, 0x16FF1}, {0x1E08F, 0x1E6F5}});

// Nothing below the first combining mark changes, and its UTF-8 starts with this byte.
constexpr unsigned char kFirstUnstableByte = 0xCC;

bool is_newer_than_unicode9(char32_t code) {
  const auto* range = std::ranges::lower_bound(kNewerThanUnicode9, code, {}, &CodeRange::last);
  return range != kNewerThanUnicode9.end() && range->first <= code;
}

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_marks(std::vector<utf8proc_int32_t>& codes) {
  for (auto run = codes.begin(); run != codes.end();) {
    run = std::find_if(run, codes.end(), combining_class);
    const auto end = std::find_if_not(run, codes.end(), combining_class);
    std::ranges::stable_sort(run, end, {}, combining_class);
    run = end;
  }
}

void flush_composed(std::vector<utf8proc_int32_t>& codes, std::string& out) {
  order_marks(codes);
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
  for (const utf8proc_int32_t code : codes) out += to_utf8(code);
  codes.clear();
}

}  // namespace

std::string to_nfc(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < kFirstUnstableByte; })) return std::string(text);
  std::string out;
  std::vector<utf8proc_int32_t> codes;
  for_each_character(text, [&](std::string_view character) {
    const char32_t code = code_point(character);
    if (is_newer_than_unicode9(code)) {
      flush_composed(codes, out);
      out += character;
      return;
    }
    std::array<utf8proc_int32_t, 4> parts{};  // no canonical decomposition is longer
    const auto size = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(), parts.size(),
                                              UTF8PROC_DECOMPOSE, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + size);
  });
  flush_composed(codes, out);
  return out;
}

}  // namespace bistable::text
