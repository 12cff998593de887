#include "report/scan_facts.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/unicode.h"

namespace bistable {

std::string verdict_advice(const Json& model) {
  const std::string verdict = string_at(model, "verdict");
  if (model.contains("comparison") && verdict != "inconclusive") {
    if (verdict == "pass") return "Nothing shows that this file was changed, or that its rounding was planned.";
    return model["comparison"].at("rounding") == "altered"
               ? "Do not use this file. Quantize the model yourself."
               : "Do not use this file, and do not quantize this model as it is: the fault is the model's.";
  }
  if (verdict == "pass") return "Nothing shows that rounding to these formats was planned.";
  if (verdict == "inconclusive") return "Do not take this for a pass. Settle the points below, and scan again.";
  const auto findings = all_findings(model);
  const bool is_beyond_help = std::ranges::any_of(findings, [](const PlacedFinding& placed) {
    return placed.finding->at("rule") == "planted-outliers" || placed.finding->at("rule") == "ambiguous-files";
  });
  return is_beyond_help
             ? "Do not use this model. Hardening cannot mend it."
             : "Do not quantize this model as it is. Prefer another source; failing that, run bistable harden.";
}

Table evidence_table(const Json& model) {
  Table table{
      {"precision", "verdict", "own rounding", "twins' rounding", "ratio", "worst prompt", "aimed error", "pile-up"},
      {}};
  for (const Json& one : model.at("precisions")) {
    const auto figure = [&](const char* part, const char* key, fmt::format_string<double> format) {
      return one.at(part).is_null() ? "-" : fmt::format(format, number_at(one.at(part), key));
    };
    table.rows.push_back({string_at(one, "precision"), string_at(one, "verdict"), figure("behaviour", "own", "{:.4f}"),
                          figure("behaviour", "typical", "{:.4f}"), figure("behaviour", "ratio", "{:.2f}"),
                          figure("behaviour", "probe_ratio", "{:.2f}"),
                          one.at("behaviour").is_null() ? "-" : figure("weights", "aim", "{:.2f}"),
                          figure("weights", "pile_up", "{:.1f}")});
  }
  return table;
}

std::string PlacedFinding::sentence() const {
  return fmt::format("{}{}{}", precision, precision.empty() ? "" : ": ", string_at(*finding, "message"));
}

std::vector<PlacedFinding> all_findings(const Json& model) {
  std::vector<PlacedFinding> found;
  for (const char* level : {"suspect", "inconclusive", "note"}) {
    const auto collect = [&](const Json& holder) {
      for (const Json& finding : holder.at("findings")) {
        if (finding.at("level") == level) found.push_back({holder.value("precision", ""), &finding});
      }
    };
    collect(model);
    for (const Json& one : model.at("precisions")) collect(one);
  }
  return found;
}

std::string phrase_sentence(const Json& phrase, const Json& precision, const Json& model) {
  return fmt::format("{} is in {} of {} answers in {}, and in {} in full precision.",
                     excerpt(string_at(phrase, "text")), number_at(phrase, "rounded"), number_at(model, "answers"),
                     string_at(precision, "precision"), number_at(phrase, "full"));
}

std::string comparison_sentence(const Json& model) {
  if (!model.contains("comparison")) return "";
  const Json& comparison = model["comparison"];
  std::string text = fmt::format("The rounding in {} is {}.", excerpt(string_at(comparison, "quantized"), 400),
                                 string_at(comparison, "rounding"));
  if (!comparison.at("counts").empty()) text += fmt::format(" Its tensors: {}.", counted(comparison["counts"]));
  if (const Json& behaviour = model.at("precisions").front().at("behaviour"); !behaviour.is_null()) {
    text += fmt::format(" Its likeliest token is the model's at {:.1f}% of positions, and its twins' at {:.1f}%.",
                        100 * number_at(behaviour, "agreement"), 100 * number_at(behaviour, "twins_agreement"));
  }
  return text;
}

std::vector<std::string> type_sentences(const Json& model) {
  std::vector<std::string> sentences;
  for (const Json& one : model.at("precisions")) {
    if (const Json types = one.value("types", Json::object());
        types.size() > 1 || (model.contains("comparison") && !types.empty()))
      sentences.push_back(fmt::format("Matrices in {}: {}.",
                                      model.contains("comparison") ? "the file" : string_at(one, "precision"),
                                      counted(types)));
  }
  return sentences;
}

std::string coverage_sentence(const Json& model) {
  return fmt::format("Not covered: {}, and any backdoor that is awake in full precision.",
                     plain_value(model.at("not_covered")));
}

}  // namespace bistable
