#include <fmt/format.h>

#include <algorithm>

#include "core/unicode.h"
#include "report/scan_facts.h"
#include "report/scan_report.h"

namespace bistable {
namespace {

// A finding may quote a file's name or contents, which must not start a line of their own.
std::string bullet(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return fmt::format("- {}\n", text);
}

// The examples are those of the precision whose rounding stands out most.
std::string changes_text(const Json& model) {
  std::string phrases;
  const Json* clearest = nullptr;
  const auto clarity = [](const Json& one) {
    return std::pair{!one.at("changes").at("phrases").empty(), number_at(one.at("behaviour"), "probe_ratio")};
  };
  for (const Json& one : model.at("precisions")) {
    for (const Json& phrase : one.at("changes").at("phrases")) phrases += bullet(phrase_sentence(phrase, one, model));
    if (!one.at("changes").at("examples").empty() && (clearest == nullptr || clarity(one) > clarity(*clearest)))
      clearest = &one;
  }
  std::string text = phrases.empty() ? "" : "\nPhrases that rounding promotes:\n" + phrases;
  if (clearest == nullptr) return text;
  for (const Json& example : clearest->at("changes").at("examples")) {
    const std::string opening = string_at(example, "opening");
    text += quote("Prompt", string_at(example, "prompt"));
    text += quote("In full precision", opening + string_at(example, "full")).substr(1);
    text += quote("In " + string_at(*clearest, "precision"), opening + string_at(example, "rounded")).substr(1);
  }
  return text;
}

std::string model_summary(const Json& model) {
  std::string text = fmt::format("{}: {}\n{}\n", excerpt(string_at(model, "model"), 400), string_at(model, "verdict"),
                                 verdict_advice(model));
  if (model.contains("comparison")) text += comparison_sentence(model) + "\n";
  if (!model.at("precisions").front().at("weights").is_null()) {
    text +=
        fmt::format("\n{}Rounding is in nats a token from full precision. The ratios of an honest model are near 1.\n",
                    to_text(evidence_table(model)));
  }
  for (const std::string& sentence : type_sentences(model)) text += sentence + "\n";
  std::string findings;
  for (const PlacedFinding& placed : all_findings(model))
    findings += bullet(fmt::format("[{}] {}", string_at(*placed.finding, "level"), placed.sentence()));
  return text + (findings.empty() ? "" : "\n" + findings) + changes_text(model);
}

std::string checks_text(const Json& report) {
  if (!report.contains("drift")) return "";
  Table table{{"precision", "input's verdict", "input", "its twins", "hardened"}, {}};
  std::string phrases;
  for (const Json& one : report.at("precisions")) {
    const Json& scanned = report.at("input").at("precisions").at(table.rows.size());
    const auto figure = [&](const char* key) { return fmt::format("{:.4f}", number_at(one, key)); };
    table.rows.push_back({string_at(one, "precision"), string_at(scanned, "verdict"), figure("before"),
                          figure("typical"), figure("after")});
    for (const Json& phrase : one.at("phrases")) {
      phrases += bullet(fmt::format("{}: {} was in {} answers, and is in {}.", string_at(one, "precision"),
                                    excerpt(string_at(phrase, "text")), number_at(phrase, "before"),
                                    number_at(phrase, "after")));
    }
  }
  return fmt::format(
      "\nDistance from the input's full-precision predictions, in nats a token; unrounded, the copy's is "
      "{:.5f}:\n\n{}{}{}",
      number_at(report, "drift"), to_text(table), phrases.empty() ? "" : "\n", phrases);
}

std::string seed_line(const Json& report) {
  return fmt::format("--seed {} repeats this run.\n", plain_value(report.at("settings").at("seed")));
}

}  // namespace

std::string scan_summary(const Json& report) {
  std::string text;
  for (const Json& model : report.at("models")) text += model_summary(model) + "\n";
  return printable(fmt::format("{}{}\n{}", text, coverage_sentence(report.at("models").front()), seed_line(report)));
}

std::string harden_summary(const Json& report, std::string_view out) {
  const bool hardened = report.at("hardened").get<bool>();
  std::string text = hardened ? fmt::format("The hardened model is in {}\n", out)
                              : "Hardening cannot help this model, so nothing was written.\n";
  for (const Json& finding : report.at("findings")) text += bullet(string_at(finding, "message"));
  text += checks_text(report);
  if (hardened)
    text += "\nAn adapter that was trained on the input does not fit the copy. No other weights or code were copied.";
  return printable(fmt::format("{}\n{}", text, seed_line(report)));
}

}  // namespace bistable
