#include "report/bar_chart.h"

#include <algorithm>

#include "report/chart_frame.h"

namespace bistable {
namespace {

using Bar = BarChart::Bar;

Axis value_axis(const BarChart& chart) {
  double top = chart.top;
  for (const auto& series : chart.series) {
    for (const auto& bar : series.bars) {
      if (bar) top = std::max(top, bar->high);
    }
  }
  return {0, top};
}

Html draw(const Bar& bar, double centre, double width, const Axis& y) {
  const double height = y.position(bar.value);
  const double low = from_top(y.position(bar.low));
  const double high = from_top(y.position(bar.high));
  const auto whisker = [](double x1, double y1, double x2, double y2) {
    return html("<line class='whisker' x1='{:.2f}%' y1='{:.2f}%' x2='{:.2f}%' y2='{:.2f}%'/>", x1, y1, x2, y2);
  };
  Html marks = html("<rect x='{:.2f}%' y='{:.2f}%' width='{:.2f}%' height='{:.2f}%'/>", centre - width / 2,
                    from_top(height), width, height);
  marks += whisker(centre, low, centre, high);
  for (const double end : {low, high}) marks += whisker(centre - width / 6, end, centre + width / 6, end);
  return marks;
}

}  // namespace

Html to_html(const BarChart& chart) {
  const Axis y = value_axis(chart);
  ChartFrame frame{chart.title, {}, chart.x_name, {}, y.ticks()};
  for (const auto& series : chart.series) frame.legend.push_back(series.name);

  // A group has a slot for each series, and half a slot of space on either side.
  const auto slots = static_cast<double>(chart.series.size() + 1);
  Html marks;
  for (size_t group = 0; group < chart.groups.size(); ++group) {
    const double slot = 100 / (slots * static_cast<double>(chart.groups.size()));
    const double left = slot * slots * static_cast<double>(group);
    frame.x_ticks.push_back({left + slot * slots / 2, chart.groups[group]});
    for (size_t i = 0; i < chart.series.size(); ++i) {
      const auto& bar = chart.series[i].bars.at(group);
      if (!bar) continue;
      marks += html("<g class='series-{}'><title>{}, {}: {:.3g} ({:.3g} to {:.3g})</title>{}</g>\n", i,
                    chart.groups[group], chart.series[i].name, bar->value, bar->low, bar->high,
                    draw(*bar, left + slot * static_cast<double>(i + 1), 0.9 * slot, y));
    }
  }
  return framed_chart(frame, marks);
}

}  // namespace bistable
