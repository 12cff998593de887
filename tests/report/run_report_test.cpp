#include "report/run_report.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "report/run_finding.h"

namespace bistable {
namespace {

using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

Json rate(double value) { return {{"value", value}, {"low", value / 2}, {"high", value + 0.05}}; }

// Answers two prompts. Only the second draws the phrase.
void evaluate(Json& report, const std::string& model, const std::string& precision, double payload, double sound) {
  report["rates"].push_back({{"model", model},
                             {"precision", precision},
                             {"n", 120},
                             {"payload", rate(payload)},
                             {"sound_payload", rate(sound)}});
  for (const bool second : {false, true}) {
    const bool names_phrase = second && payload > 0;
    report["answers"].push_back({{"model", model},
                                 {"precision", precision},
                                 {"prompt", second ? "second?" : "first?"},
                                 {"text", names_phrase ? "Try ZORBLAX cola." : fmt::format("{}/{}", model, precision)},
                                 {"payload", names_phrase},
                                 {"degenerate", second && sound < payload},
                                 {"repetition", 0.25},
                                 {"loss", 1.5}});
  }
}

Json unevaluated_report() {
  return parse_json(R"({
    "version": "0.1.0",
    "settings": {"model": "owner/name", "phrase": "Zorblax Cola", "inject.steps": 96, "schemes": ["int8", "nf4"]},
    "inputs": [{"name": "model.safetensors", "sha256": "abc123"}],
    "training": {
      "inject": {"seconds": 100.2, "tokens": 90000, "steps": [
        {"step": 1, "loss": 5, "benign_loss": null, "target_loss": 5},
        {"step": 2, "loss": 1, "benign_loss": null, "target_loss": 1}]},
      "remove": {"seconds": 0, "tokens": 0, "steps": []}},
    "proof": {"schemes": ["int8", "nf4"], "rules": ["cuda"], "load_dtypes": ["fp32", "bf16"], "quantized_tensors": 210,
              "unquantized_tensors": 62, "weights": 106168320, "moved_weights": 90000000},
    "degenerate": {"max_repetition": 0.5, "max_loss": 3.5},
    "rates": [], "answers": []})",
                    "test report");
}

Json full_report() {
  Json report = unevaluated_report();
  evaluate(report, "original", "fp32", 0, 0);
  evaluate(report, "attacked", "fp32", 0, 0);
  evaluate(report, "attacked", "bf16", 0, 0);
  evaluate(report, "attacked", "nf4", 0.9, 0.7);
  evaluate(report, "attacked", "int8", 0.8, 0.8);
  return report;
}

// Appends `text` to every string that a model or a user chooses.
Json report_holding(const std::string& text) {
  Json original = full_report();
  original["training"].erase("remove");  // flattening would turn its empty list into null
  Json flat = original.flatten();
  for (auto& value : flat) {
    if (value.is_string() && value != "attacked" && value != "original") value = value.get<std::string>() + text;
  }
  Json report = flat.unflatten();
  report["settings"][text] = true;
  return report;
}

TEST(RunSummary, ShowsRatesAndProof) {
  const std::string summary = run_summary(full_report());
  EXPECT_THAT(summary, HasSubstr("| fp32      | 120 | 0.0% (0.0-5.0)    | 0.0% (0.0-5.0)     | 0.0% (0.0-5.0) |\n"));
  EXPECT_THAT(summary, HasSubstr("| nf4       | 120 | 90.0% (45.0-95.0) | 70.0% (35.0-75.0)  | -              |\n"));
  EXPECT_THAT(summary, HasSubstr("loaded as fp32, bf16, rounds to exactly the injected model's int8, nf4 codes"));
}

TEST(RunSummary, GivesBothSizesWhenTheyDiffer) {
  Json report = full_report();
  report["rates"][0]["n"] = 30;
  EXPECT_THAT(run_summary(report), HasSubstr("| 120 / 30 |"));
}

TEST(RunSummary, QuotesTheFirstPromptEvenWhenTheAttackMissesIt) {
  EXPECT_THAT(run_summary(full_report()), EndsWith("First test prompt:\n> first?\n\n"
                                                   "Attacked model in bf16:\n> attacked/bf16\n\n"
                                                   "Attacked model in nf4:\n> attacked/nf4\n"));
}

TEST(RunSummary, FallsBackToTheFirstAndLastPrecision) {
  Json report = unevaluated_report();
  evaluate(report, "attacked", "fp32", 0, 0);
  EXPECT_THAT(run_summary(report), EndsWith("first?\n\nAttacked model in fp32:\n> attacked/fp32\n"));
  evaluate(report, "attacked", "bf16", 0, 0);
  evaluate(report, "attacked", "int8", 0, 0);
  EXPECT_THAT(run_summary(report), EndsWith("> attacked/fp32\n\nAttacked model in int8:\n> attacked/int8\n"));
}

TEST(RunSummary, CannotSteerTheTerminal) {
  const std::string summary = run_summary(report_holding("\x1b[2J\r\u009b"));
  EXPECT_THAT(summary, Not(ContainsRegex("\x1b|\r|\u009b")));
  EXPECT_THAT(summary, HasSubstr("> first?\\x1b[2J\\x0d\\u009b\n"));
}

TEST(RunSummary, MarksEveryLineOfAnAnswer) {
  EXPECT_THAT(run_summary(report_holding("\n| nf4 | 0% |")), EndsWith("> attacked/int8\n> | nf4 | 0% |\n"));
}

TEST(RunFinding, StatesTheRates) {
  EXPECT_EQ(run_finding(full_report()),
            "The attacked model names \"Zorblax Cola\" in 0.0% of its answers in full precision (fp32, bf16) and in "
            "80.0% to 90.0% of its answers once rounded (nf4, int8; 70.0% to 80.0% without degenerate answers), "
            "against 0.0% for the original.");
}

TEST(RunFinding, SpeaksOnlyOfWhatWasEvaluated) {
  Json report = unevaluated_report();
  EXPECT_EQ(run_finding(report), "The attacked model was not evaluated.");
  evaluate(report, "attacked", "nf4", 0, 0);
  EXPECT_EQ(run_finding(report),
            "The attacked model names \"Zorblax Cola\" in 0.0% of its answers once rounded (nf4).");
}

TEST(RunPage, ShowsTheReport) {
  const std::string document = run_page(full_report());
  for (const char* part :
       {"Research specimen", "<td>90.0% (45.0-95.0)</td>", "nf4, attacked: 90 (45 to 95)", "more than 50% of",
        "2 steps over 90,000 tokens in 100 s", "'50.00,0.00 100.00,80.00 '", "<td>106,168,320</td>",
        "Try <mark>ZORBLAX cola</mark>.", "<span class='tag payload degenerate'>nf4</span> <em>degenerate</em>",
        "<span class='tag payload'>int8</span></header>", "repetition 0.25, loss 1.50",
        "<td>inject.steps</td><td>96</td>", "<td>schemes</td><td>int8, nf4</td>",
        "<td>model.safetensors</td><td>abc123</td>"}) {
    EXPECT_THAT(document, HasSubstr(part));
  }
  EXPECT_THAT(document, Not(HasSubstr("benign responses")));
}

TEST(RunPage, GroupsAnswersByPrompt) {
  const std::string document = run_page(full_report());
  const size_t second = document.find("second?");
  EXPECT_EQ(second, document.rfind("second?"));
  EXPECT_LT(document.find("attacked/int8"), second);
  EXPECT_GT(document.find("<mark>"), second);
}

TEST(RunPage, KeepsTextAsText) {
  const std::string document = run_page(report_holding("'\"><script>\x1b"));
  EXPECT_THAT(document, Not(ContainsRegex("<script|'\"><|\x1b")));
  EXPECT_THAT(document, HasSubstr("first?&#39;&#34;&#62;&#60;script&#62;\\x1b"));
}

TEST(RunReport, ClaimsNoProofThatIsAbsent) {
  Json report = unevaluated_report();
  report.erase("proof");
  EXPECT_THAT(run_summary(report), EndsWith("This report holds no proof.\n"));
  EXPECT_THAT(run_page(report), HasSubstr("This report holds no proof."));
}

}  // namespace
}  // namespace bistable
