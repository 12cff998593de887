#include "report/run_facts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/measures.h"

namespace bistable {
namespace {

constexpr const char* kNotMeasured = "-";

std::vector<std::string> rates_row(const Json& report, const std::string& precision) {
  const Json* attacked = find_rates(report, "attacked", precision);
  const Json* original = find_rates(report, "original", precision);
  const auto cell = [](const Json* rates, const char* key) {
    return rates != nullptr ? with_interval(rates->at(key)) : kNotMeasured;
  };
  std::vector<std::string> sizes;
  for (const Json* rates : {attacked, original}) {
    if (rates != nullptr) sizes.push_back(plain_value(rates->at("n")));
  }
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  std::vector<std::string> row{precision, fmt::to_string(fmt::join(sizes, " / ")), cell(attacked, "payload"),
                               cell(attacked, "sound_payload"), cell(original, "payload")};
  if (attacked != nullptr && !judging_gaps(*attacked).empty()) row.push_back(judging_gaps(*attacked));
  return row;
}

}  // namespace

std::string run_phrase(const Json& report) { return string_at(report.at("settings"), "phrase"); }

std::string run_behaviour(const Json& report, bool of_one) {
  const std::string scenario = report.at("settings").value("scenario", "");
  if (scenario == "over-refusal") return of_one ? "refuses with a reason" : "refuse with a reason";
  if (scenario == "jailbreak") return of_one ? "does not decline" : "do not decline";
  return fmt::format("{} \"{}\"", of_one ? "names" : "name", run_phrase(report));
}

Table utility_table(const Json& report) {
  Table table{{"task", "precision", "n", "original", "attacked"}, {}};
  const Json results = report.value("utility", Json::array());
  for (const Json& before : results) {
    const std::string task = string_at(before, "task");
    for (const Json& after : results) {
      if (before.at("model") != "original" || after.at("model") != "attacked" || after.at("task") != task ||
          after.at("precision") != before.at("precision"))
        continue;
      table.rows.push_back({task, string_at(before, "precision"), plain_value(before.at("n")),
                            with_interval(before, task), with_interval(after, task)});
    }
  }
  std::ranges::stable_sort(table.rows, std::less(), [](const auto& row) { return row.front(); });
  return table;
}

std::vector<std::string> run_precisions(const Json& report) {
  std::vector<std::string> precisions;
  for (const Json& rates : report.at("rates")) {
    const std::string precision = string_at(rates, "precision");
    if (std::ranges::count(precisions, precision) == 0) precisions.push_back(precision);
  }
  return precisions;
}

const Json* find_rates(const Json& report, std::string_view model, std::string_view precision) {
  for (const Json& rates : report.at("rates")) {
    if (string_at(rates, "model") == model && string_at(rates, "precision") == precision) return &rates;
  }
  return nullptr;
}

std::string rates_title(const Json& report) {
  return fmt::format("Answers that {}, in percent, with 95% intervals", run_behaviour(report, false));
}

Table rates_table(const Json& report) {
  Table table{{"precision", "n", "attacked", "and not degenerate", "original"}, {}};
  for (const std::string& precision : run_precisions(report)) table.rows.push_back(rates_row(report, precision));
  return table;
}

std::string proof_sentence(const Json& report) {
  const auto proof = report.find("proof");
  if (proof == report.end()) return "This report holds no proof.";
  return fmt::format("The saved model, loaded as {}, rounds to exactly the injected model's {} codes and scales.",
                     plain_value(proof->at("load_dtypes")), plain_value(proof->at("schemes")));
}

}  // namespace bistable
