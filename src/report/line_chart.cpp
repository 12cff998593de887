#include "report/line_chart.h"

#include <algorithm>
#include <cmath>

#include "report/chart_frame.h"

namespace bistable {
namespace {

using Point = LineChart::Point;

Axis axis_over(const LineChart& chart, double Point::* coordinate, double finest_step) {
  double low = 0;
  double high = 0;
  for (const auto& curve : chart.curves) {
    for (const Point& point : curve.points) {
      low = std::min(low, point.*coordinate);
      high = std::max(high, point.*coordinate);
    }
  }
  return {low, high, finest_step};
}

Html draw(const std::vector<Point>& points, const Axis& x, const Axis& y) {
  if (points.size() == 1) {
    return html("<circle cx='{:.2f}%' cy='{:.2f}%' r='3'/>", x.position(points[0].x),
                from_top(y.position(points[0].y)));
  }
  Html path;
  for (const Point& point : points) path += html("{:.2f},{:.2f} ", x.position(point.x), from_top(y.position(point.y)));
  // A polyline takes no percentages, so it gets a stretched box of 100 by 100.
  return html("<svg viewBox='0 0 100 100' preserveAspectRatio='none'><polyline points='{}'/></svg>", path);
}

}  // namespace

Html to_html(LineChart chart) {
  for (auto& curve : chart.curves) {
    std::erase_if(curve.points, [](const Point& point) { return !std::isfinite(point.x) || !std::isfinite(point.y); });
  }
  const Axis x = axis_over(chart, &Point::x, 1);
  const Axis y = axis_over(chart, &Point::y, 0);

  ChartFrame frame{chart.title, {}, chart.x_name, x.ticks(), y.ticks()};
  Html marks;
  for (const auto& [name, points] : chart.curves) {
    if (!points.empty()) marks += html("<g class='series-{}'>{}</g>\n", frame.legend.size(), draw(points, x, y));
    frame.legend.push_back(points.empty() ? "" : name);
  }
  if (marks.markup.empty()) marks = html("<text x='50%' y='50%'>no data</text>\n");
  return framed_chart(frame, marks);
}

}  // namespace bistable
