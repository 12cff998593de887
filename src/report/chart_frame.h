#pragma once

#include <string>
#include <vector>

#include "report/axis.h"
#include "report/html.h"

namespace bistable {

// What every chart has around its marks. Coordinates are percentages of the plot, so a chart fills any width while its
// text keeps its size. The n-th series takes its colour from the class "series-n".
struct ChartFrame {
  std::string title;
  std::vector<std::string> legend;  // by series; an empty name is not shown
  std::string x_name;
  std::vector<Axis::Tick> x_ticks;
  std::vector<Axis::Tick> y_ticks;
};

// SVG measures downward.
inline double from_top(double position) { return 100 - position; }

Html framed_chart(const ChartFrame& frame, const Html& marks);

}  // namespace bistable
