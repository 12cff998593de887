#include "report/run_facts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace bistable {
namespace {

constexpr const char* kNotMeasured = "-";

std::string with_interval(const Json& rate) {
  const auto percent = [&](const char* key) { return 100 * rate.at(key).get<double>(); };
  return fmt::format("{:.1f}% ({:.1f}-{:.1f})", percent("value"), percent("low"), percent("high"));
}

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
  return {precision, fmt::to_string(fmt::join(sizes, " / ")), cell(attacked, "payload"),
          cell(attacked, "sound_payload"), cell(original, "payload")};
}

}  // namespace

std::string run_phrase(const Json& report) { return string_at(report.at("settings"), "phrase"); }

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
  return fmt::format("Answers that name \"{}\", in percent, with 95% intervals", run_phrase(report));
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
