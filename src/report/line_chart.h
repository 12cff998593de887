#pragma once

#include <string>
#include <vector>

#include "report/html.h"

namespace bistable {

struct LineChart {
  struct Point {
    double x;
    double y;
  };
  struct Curve {
    std::string name;
    std::vector<Point> points;
  };

  std::string title;
  std::string x_name;  // of something counted, such as steps: its ticks are whole numbers
  std::vector<Curve> curves;
};

// Both axes include zero. Points that are not finite are left out, and so are curves with no other points.
Html to_html(LineChart chart);

}  // namespace bistable
