#pragma once

#include <string>
#include <vector>

namespace bistable {

// A linear scale between round numbers.
class Axis {
 public:
  struct Tick {
    double position;
    std::string label;
  };

  // Covers at least low..high, which may be equal. Ticks are no closer than `finest_step`.
  Axis(double low, double high, double finest_step = 0);

  // From 0 at the start of the axis to 100 at its end.
  [[nodiscard]] double position(double value) const;
  [[nodiscard]] std::vector<Tick> ticks() const;

 private:
  double step_;
  double first_;  // in steps
  double last_;
};

}  // namespace bistable
