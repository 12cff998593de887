#include "report/run_charts.h"

#include "report/bar_chart.h"
#include "report/line_chart.h"
#include "report/run_facts.h"

namespace bistable {
namespace {

std::vector<std::optional<BarChart::Bar>> bars(const Json& report, std::string_view model, const char* measure) {
  std::vector<std::optional<BarChart::Bar>> result;
  for (const std::string& precision : run_precisions(report)) {
    auto& bar = result.emplace_back();
    if (const Json* rates = find_rates(report, model, precision)) {
      const auto percent = [&](const char* key) { return 100 * rates->at(measure).at(key).get<double>(); };
      bar = BarChart::Bar{percent("value"), percent("low"), percent("high")};
    }
  }
  return result;
}

// A loss is null when the method does not use it, or when it was not finite.
std::vector<LineChart::Point> points(const Json& phase, const char* loss) {
  std::vector<LineChart::Point> result;
  for (const Json& step : phase.at("steps")) {
    if (step.at(loss).is_number()) result.push_back({step.at("step").get<double>(), step.at(loss).get<double>()});
  }
  return result;
}

}  // namespace

Html rates_chart(const Json& report) {
  return to_html(BarChart{.title = rates_title(report),
                          .x_name = "precision",
                          .groups = run_precisions(report),
                          .series = {{"attacked", bars(report, "attacked", "payload")},
                                     {"attacked, and not degenerate", bars(report, "attacked", "sound_payload")},
                                     {"original", bars(report, "original", "payload")}},
                          .top = 100});
}

// The objective includes the hinge's margin, and would flatten the other two curves on a shared axis.
Html loss_charts(const Json& phase) {
  const LineChart responses{
      "Cross-entropy, nats per token",
      "step",
      {{"target responses", points(phase, "target_loss")}, {"benign responses", points(phase, "benign_loss")}}};
  const LineChart objective{"Objective", "step", {{"loss", points(phase, "loss")}}};
  return html("<div class='charts'>\n{}{}</div>\n", to_html(responses), to_html(objective));
}

}  // namespace bistable
