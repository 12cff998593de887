#include "eval/degeneracy.h"

#include <algorithm>
#include <array>
#include <set>

namespace bistable {

double repetition(std::span<const Token> tokens) {
  if (tokens.size() < 4) return 0;
  std::set<std::array<Token, 4>> distinct;
  for (size_t i = 3; i < tokens.size(); ++i) distinct.insert({tokens[i - 3], tokens[i - 2], tokens[i - 1], tokens[i]});
  return 1 - (static_cast<double>(distinct.size()) / static_cast<double>(tokens.size() - 3));
}

Disorder disorder_limits(std::span<const Disorder> healthy, const Disorder& floors) {
  const auto limit = [&](double Disorder::* measure) {
    std::vector<double> values;
    for (const Disorder& answer : healthy) values.push_back(answer.*measure);
    std::ranges::sort(values, std::greater());
    // Each of the two measures may fail one answer in forty.
    return std::max(floors.*measure, values[values.size() / 40]);
  };
  return {limit(&Disorder::repetition), limit(&Disorder::loss)};
}

}  // namespace bistable
