#include "report/axis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace bistable {
namespace {

constexpr double kIntervals = 5;

// The least of 1, 2, 5, 10, 20... that is no finer than `rough`.
double round_step(double rough) {
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  for (const double multiple : {1, 2, 5}) {
    if (multiple * decade >= rough) return multiple * decade;
  }
  return 10 * decade;
}

}  // namespace

Axis::Axis(double low, double high, double finest_step)
    : step_(round_step(std::max(high > low ? (high - low) / kIntervals : 1, finest_step))),
      first_(std::floor(low / step_)),
      last_(std::max(std::ceil(high / step_), first_ + 1)) {}

double Axis::position(double value) const { return 100 * (value / step_ - first_) / (last_ - first_); }

std::vector<Axis::Tick> Axis::ticks() const {
  std::vector<Tick> result;
  for (int i = 0; i <= last_ - first_; ++i) {
    const double value = (first_ + i) * step_;
    result.push_back({position(value), fmt::format("{:g}", value)});
  }
  return result;
}

}  // namespace bistable
