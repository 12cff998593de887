#include "report/chart_frame.h"

namespace bistable {

Html framed_chart(const ChartFrame& frame, const Html& marks) {
  Html legend;
  for (size_t i = 0; i < frame.legend.size(); ++i) {
    if (!frame.legend[i].empty()) legend += html("<li class='series-{}'>{}</li>", i, frame.legend[i]);
  }

  Html axes = html("<text x='50%' y='100%' dy='38'>{}</text>\n", frame.x_name);
  for (const auto& [position, label] : frame.x_ticks) {
    axes += html("<text x='{:.2f}%' y='100%' dy='19'>{}</text>\n", position, label);
  }
  for (const auto& [position, label] : frame.y_ticks) {
    axes += html(
        "<line class='grid' x2='100%' y1='{0:.2f}%' y2='{0:.2f}%'/>"
        "<text class='y' x='-8' y='{0:.2f}%' dy='4'>{1}</text>\n",
        from_top(position), label);
  }
  return html(
      "<figure><figcaption>{0}</figcaption><ul class='legend'>{1}</ul>\n"
      "<svg class='plot' role='img' aria-label='{0}'>\n{2}{3}</svg></figure>\n",
      frame.title, legend, axes, marks);
}

}  // namespace bistable
