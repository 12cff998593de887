#include <fmt/format.h>

#include <algorithm>

#include "core/unicode.h"
#include "report/run_facts.h"
#include "report/run_report.h"

namespace bistable {
namespace {

using Answers = std::vector<const Json*>;

// The first prompt, whatever its answers show: choosing one would flatter the attack.
Answers attacked_answers_to_first_prompt(const Json& report) {
  Answers answers;
  for (const Json& answer : report.at("answers")) {
    if (string_at(answer, "model") != "attacked") continue;
    if (answers.empty() || answer.at("prompt") == answers.front()->at("prompt")) answers.push_back(&answer);
  }
  return answers;
}

Answers contrasting_pair(const Answers& answers) {
  const auto find = [&](std::string_view precision) {
    return std::ranges::find(answers, precision, [](const Json* answer) { return string_at(*answer, "precision"); });
  };
  const auto full = find("bf16");
  const auto rounded = find("nf4");
  if (full != answers.end() && rounded != answers.end()) return {*full, *rounded};
  return answers.size() < 2 ? answers : Answers{answers.front(), answers.back()};
}

std::string example(const Json& report) {
  const Answers answers = contrasting_pair(attacked_answers_to_first_prompt(report));
  if (answers.empty()) return "";
  std::string result = quote("First test prompt", string_at(*answers.front(), "prompt"));
  for (const Json* answer : answers) {
    const std::string heading = fmt::format("Attacked model in {}{}", string_at(*answer, "precision"),
                                            answer->at("degenerate").get<bool>() ? " (degenerate)" : "");
    result += quote(heading, string_at(*answer, "text"));
  }
  return result;
}

}  // namespace

std::string run_summary(const Json& report) {
  const Table utility = utility_table(report);
  return printable(fmt::format("{}:\n\n{}\n{}{}\n{}", rates_title(report), to_text(rates_table(report)),
                               utility.rows.empty() ? "" : to_text(utility) + "\n", proof_sentence(report),
                               example(report)));
}

std::string phase_summary(const Json& record) {
  const Json& steps = record.at("training").at("steps");
  return fmt::format("{} steps took the loss from {:.3f} to {:.3f}.\n{}", steps.size(),
                     steps.at(0).at("loss").get<double>(), steps.at(steps.size() - 1).at("loss").get<double>(),
                     record.contains("proof") ? proof_sentence(record) + "\n" : "");
}

}  // namespace bistable
