#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/html.h"

namespace bistable {

// Bars rise from zero, with a whisker over each one's interval.
struct BarChart {
  struct Bar {
    double value;
    double low;
    double high;
  };
  struct Series {
    std::string name;
    std::vector<std::optional<Bar>> bars;  // by group; empty where nothing was measured
  };

  std::string title;
  std::string x_name;
  std::vector<std::string> groups;
  std::vector<Series> series;
  double top = 0;  // the axis reaches at least this far
};

Html to_html(const BarChart& chart);

}  // namespace bistable
