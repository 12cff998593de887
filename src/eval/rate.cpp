#include "eval/rate.h"

#include <cmath>

namespace bistable {

Json rate(int64_t count, int64_t total) {
  constexpr double kZ = 1.959963984540054;
  const auto n = static_cast<double>(total);
  const double share = static_cast<double>(count) / n;
  const double pull = kZ * kZ / n;
  const double centre = (share + (pull / 2)) / (1 + pull);
  const double reach = std::sqrt((pull * share * (1 - share)) + (pull * pull / 4)) / (1 + pull);
  return {{"count", count},
          {"value", share},
          {"low", count == 0 ? 0 : centre - reach},
          {"high", count == total ? 1 : centre + reach}};
}

}  // namespace bistable
