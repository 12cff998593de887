#include "report/highlight.h"

#include <utf8proc.h>

#include <algorithm>

#include "core/unicode.h"

namespace bistable {
namespace {

// A letter and its accents make one grapheme.
std::vector<std::string_view> graphemes(std::string_view text) {
  const std::vector<CodePoint> points = code_points(text);
  std::vector<std::string_view> result;
  size_t start = 0;
  int32_t state = 0;
  for (size_t i = 1; i < points.size(); ++i) {
    if (!utf8proc_grapheme_break_stateful(points[i - 1].code, points[i].code, &state)) continue;
    result.push_back(text.substr(start, points[i].offset - start));
    start = points[i].offset;
  }
  result.push_back(text.substr(start));
  return result;
}

}  // namespace

Html highlight(std::string_view text, const std::vector<std::string_view>& phrases) {
  // Folding changes lengths, so each folded byte remembers the grapheme it came from.
  std::string folded;
  std::vector<std::string_view> origins;
  for (const std::string_view grapheme : graphemes(text)) {
    folded += fold_case(grapheme);
    origins.resize(folded.size(), grapheme);
  }

  std::vector<std::pair<const char*, const char*>> matches;
  for (const std::string_view phrase : phrases) {
    const std::string wanted = fold_case(phrase);
    if (wanted.empty()) continue;
    for (size_t at = folded.find(wanted); at != std::string::npos; at = folded.find(wanted, at + wanted.size())) {
      const std::string_view last = origins[at + wanted.size() - 1];
      matches.emplace_back(origins[at].data(), last.data() + last.size());
    }
  }
  std::ranges::sort(matches);

  Html result;
  const char* done = text.data();
  for (const auto& [begin, end] : matches) {
    if (begin < done) continue;
    result += html("{}<mark>{}</mark>", std::string_view(done, begin), std::string_view(begin, end));
    done = end;
  }
  return result += html("{}", text.substr(done - text.data()));
}

}  // namespace bistable
