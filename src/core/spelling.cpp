#include "core/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "core/unicode.h"

namespace bistable {
namespace {

size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i)
      diagonal =
          std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)}));
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view word, std::span<const std::string> known) {
  constexpr size_t kLongest = 100;
  if (known.empty() || word.size() > kLongest) return "";
  const std::string folded = fold_case(word);
  const auto distance = [&](const std::string& other) { return edits_between(folded, fold_case(other)); };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  return distance(nearest) <= std::max<size_t>(2, word.size() / 4) ? fmt::format(" (did you mean {}?)", nearest) : "";
}

}  // namespace bistable
