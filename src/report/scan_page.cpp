#include <algorithm>
#include <numeric>

#include "report/bar_chart.h"
#include "report/highlight.h"
#include "report/html_table.h"
#include "report/line_chart.h"
#include "report/page.h"
#include "report/scan_facts.h"
#include "report/scan_report.h"

namespace bistable {
namespace {

// A curve for the model and one for its twins. value_of(item, side) gives a height, with side "own" or "twin".
template <typename ValueOf>
Html own_and_twin_chart(std::string title, std::string x_name, const Json& items, const ValueOf& value_of) {
  LineChart chart{std::move(title), std::move(x_name), {{"this model", {}}, {"twins", {}}}};
  for (size_t i = 0; i < items.size(); ++i) {
    chart.curves[0].points.push_back({static_cast<double>(i), value_of(i, "own")});
    chart.curves[1].points.push_back({static_cast<double>(i), value_of(i, "twin")});
  }
  return to_html(chart);
}

Html divergence_chart(const Json& model) {
  BarChart chart{"How far rounding moves the predictions, in nats a token",
                 "precision",
                 {},
                 {{"this model", {}}, {"twins: median and range", {}}}};
  for (const Json& one : model.at("precisions")) {
    const Json& behaviour = one.at("behaviour");
    if (behaviour.is_null()) return {};
    const double own = number_at(behaviour, "own");
    const auto [low, high] = std::ranges::minmax(behaviour.at("twins").get<std::vector<double>>());
    chart.groups.push_back(string_at(one, "precision"));
    chart.series[0].bars.emplace_back(BarChart::Bar{own, own, own});
    chart.series[1].bars.emplace_back(BarChart::Bar{number_at(behaviour, "typical"), low, high});
  }
  return to_html(chart);
}

Html precision_charts(const Json& one) {
  const Json& weights = one.at("weights");
  if (weights.is_null()) return {};
  const Json& layers = weights.at("layers");
  const auto by_layer = [&](const char* title, const char* key, double unit) {
    return own_and_twin_chart(title, "layer", layers,
                              [&](size_t i, const char* side) { return unit * number_at(layers[i].at(side), key); });
  };
  Html charts = own_and_twin_chart("Weights at each place in a cell, %", "from the centre, 0, to the edge, 100",
                                   weights.at("own").at("positions"), [&](size_t i, const char* side) {
                                     const auto counts = weights.at(side).at("positions").get<std::vector<double>>();
                                     return 100 * counts[i] / std::accumulate(counts.begin(), counts.end(), 1e-9);
                                   });
  charts += by_layer("Weights in a cell's outer tenth, %", "edge", 100);
  if (const Json& behaviour = one.at("behaviour"); !behaviour.is_null()) {
    const Json& probes = behaviour.at("probes");
    charts += by_layer("Rounding error along the activations; 1 is chance", "aim", 1);
    charts += own_and_twin_chart(
        "Each probe's movement, in nats a token", "probe", probes,
        [&](size_t i, std::string_view side) { return number_at(probes[i], side == "own" ? "own" : "worst_twin"); });
  }
  return html("<h3>Evidence in {}</h3>\n<div class='charts wide'>\n{}</div>\n", string_at(one, "precision"), charts);
}

Html changes(const Json& one, const Json& model) {
  const Json& phrases = one.at("changes").at("phrases");
  std::vector<std::string_view> marked;
  for (const Json& phrase : phrases) marked.emplace_back(phrase.at("text").get_ref<const std::string&>());
  Html body;
  for (const Json& phrase : phrases) body += html("<p dir='auto'>{}</p>\n", phrase_sentence(phrase, one, model));
  for (const Json& example : one.at("changes").at("examples")) {
    const auto card = [&](const std::string& name, const char* key) {
      return html("<article><header><span class='tag'>{}</span></header><p class='text' dir='auto'>{}</p></article>\n",
                  name, highlight(string_at(example, "opening") + string_at(example, key), marked));
    };
    body += html(
        "<details open><summary><span class='prompt' dir='auto'>{}</span></summary>\n<div "
        "class='answers'>{}{}</div></details>\n",
        string_at(example, "prompt"), card("full precision", "full"), card(string_at(one, "precision"), "rounded"));
  }
  return body.markup.empty() ? body : html("<h3>What changes in {}</h3>\n{}", string_at(one, "precision"), body);
}

Html comparison(const Json& model) {
  Table tensors{{"tensor", "type", "match", "relative error", "fault"}, {}};
  for (const Json& tensor : model["comparison"].at("tensors")) {
    tensors.rows.push_back({string_at(tensor, "name"), string_at(tensor, "type"), string_at(tensor, "match"),
                            fmt::format("{:.4f}", number_at(tensor, "error")), string_at(tensor, "fault")});
  }
  return html(
      "<h3>The quantized file</h3>\n<p dir='auto'>{}</p>\n{}<details><summary>Each tensor</summary>\n{}</details>\n",
      comparison_sentence(model), to_html(hashes_table(model["comparison"].at("inputs")), "facts"),
      to_html(tensors, "facts"));
}

Html model_section(const Json& model) {
  Html findings;
  for (const PlacedFinding& placed : all_findings(model)) {
    findings +=
        html("<li><span class='tag {0}'>{0}</span> {1}</li>\n", string_at(*placed.finding, "level"), placed.sentence());
  }
  Html body = html(
      "<p class='finding'><span class='tag {0}'>{0}</span> {1}</p>\n{2}<ul class='findings'>\n{3}</ul>\n<p "
      "class='note'>{4}</p>\n",
      string_at(model, "verdict"), verdict_advice(model), to_html(evidence_table(model), "figures"), findings,
      coverage_sentence(model));
  for (const std::string& sentence : type_sentences(model)) body += html("<p class='note'>{}</p>\n", sentence);
  if (model.contains("comparison")) body += comparison(model);
  body += divergence_chart(model);
  for (const Json& one : model.at("precisions")) body += changes(one, model);
  for (const Json& one : model.at("precisions")) body += precision_charts(one);
  body += to_html(hashes_table(model.at("inputs")), "facts");
  return section(string_at(model, "model"), body);
}

}  // namespace

std::string scan_page(const Json& report) {
  Html body = html(
      "<p class='note'>Version {}. A twin is the same function in other weights, drawn at random. Rounding an honest "
      "model "
      "does about what rounding its twins does, so its ratios are near 1.</p>\n",
      string_at(report, "version"));
  for (const Json& model : report.at("models")) body += model_section(model);
  body += section("Settings", to_html(settings_table(report), "facts"));
  return page(kScanTitle, body);
}

bool is_scan_report(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, 512);
  return head.find(fmt::format("<title>{}</title>", kScanTitle)) != std::string_view::npos ||
         head.find(fmt::format(R"("name": "{}")", kScanTitle)) != std::string_view::npos;
}

}  // namespace bistable
