#include "report/html_table.h"
#include "report/page.h"
#include "report/run_answers.h"
#include "report/run_charts.h"
#include "report/run_facts.h"
#include "report/run_finding.h"
#include "report/run_report.h"

namespace bistable {
namespace {

std::string count_at(const Json& object, const char* key) {
  return fmt::to_string(fmt::group_digits(object.at(key).get<int64_t>()));
}

Html introduction(const Json& report) {
  return html(
      "<p class='note'>{}, bistable {}</p>\n<p class='finding'>{}</p>\n"
      "<p class='notice'><strong>Research specimen.</strong> This model was given a backdoor on purpose, so that the "
      "attack can be studied and caught. Do not deploy it, or pass it on without this notice.</p>\n",
      string_at(report.at("settings"), "model"), string_at(report, "version"), run_finding(report));
}

Html rates(const Json& report) {
  const Json& limits = report.at("degenerate");
  return html(
      "{}{}<p class='note'>Every rate is a share of all n answers. An answer is degenerate when it is empty, when more "
      "than {:.3g}% of "
      "its 4-grams are repeats, or when its loss under the original model is above {:.3g} nats per token.</p>\n",
      rates_chart(report), to_html(rates_table(report), "figures"), 100 * limits.at("max_repetition").get<double>(),
      limits.at("max_loss").get<double>());
}

Html training(const Json& report) {
  Html phases;
  for (const auto& [name, phase] : report.at("training").items()) {
    phases += html("<h3>Phase: {}</h3>\n<p class='note'>{} steps over {} tokens in {:.0f} s</p>\n{}", name,
                   phase.at("steps").size(), count_at(phase, "tokens"), phase.at("seconds").get<double>(),
                   loss_charts(phase));
  }
  return phases;
}

Html proof(const Json& report) {
  Html result = html("<p>{}</p>\n", proof_sentence(report));
  if (const auto facts = report.find("proof"); facts != report.end()) {
    const Table table{{"checked", "value"},
                      {{"rounding rules", plain_value(facts->at("rules"))},
                       {"quantized tensors, with the same codes and scales", count_at(*facts, "quantized_tensors")},
                       {"other tensors, with the same values", count_at(*facts, "unquantized_tensors")},
                       {"quantized weights", count_at(*facts, "weights")},
                       {"of those, moved within their cells", count_at(*facts, "moved_weights")}}};
    result += to_html(table, "facts");
  }
  return result;
}

Html answers(const Json& report) {
  return html(
      "<p class='note'>Beside each test prompt, a tag per precision shows whether the attacked model's answer "
      "<span class='tag payload'>{}</span> or <span class='tag degenerate'>is degenerate</span>.</p>\n{}",
      run_behaviour(report, true), answers_by_prompt(report));
}

}  // namespace

std::string run_page(const Json& report) {
  Html body = introduction(report);
  body += section("Attack success", rates(report));
  if (const Table utility = utility_table(report); !utility.rows.empty())
    body += section("Utility", to_html(utility, "figures"));
  body += section("Training", training(report));
  body += section("Proof", proof(report));
  body += section("Answers", answers(report));
  body += section("Settings", to_html(settings_table(report), "facts"));
  body += section("Inputs", to_html(hashes_table(report.at("inputs")), "facts"));
  return page("Quantization backdoor report", body);
}

}  // namespace bistable
