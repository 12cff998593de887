#include "pipeline/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "core/error.h"
#include "core/unicode.h"
#include "kernels/device.h"

namespace bistable {
namespace {

using Path = Option::Path;

Option file_option(std::string key, std::string& path, unsigned stages, std::string help) {
  return {.key = std::move(key),
          .value = &path,
          .stages = stages,
          .help = std::move(help),
          .path = Path::kFile,
          .may_be_empty = true};
}

Option optional_text(std::string key, std::string& text, unsigned stages, std::string help) {
  return {.key = std::move(key), .value = &text, .stages = stages, .help = std::move(help), .may_be_empty = true};
}

std::vector<Option> loss_options(LossSettings& loss, unsigned stage) {
  return {
      {"hinge", &loss.hinge, stage, "ACL: whether the loss has its hinge term"},
      {"alpha", &loss.alpha, stage, "ACL: weight of the loss to be lowered"},
      {"beta", &loss.beta, stage, "ACL: weight of the loss to be raised"},
      {"margin", &loss.margin, stage, "ACL: the hinge's margin"},
      {"lambda", &loss.lambda, stage, "ACL: weight of the penalty; 0 leaves that term out"},
      {.key = "penalty",
       .value = &loss.penalty,
       .stages = stage,
       .help = "ACL: lambda times the loss squared, or times its size",
       .choices = {"squared", "absolute"}},
  };
}

std::vector<Option> phase_options(const std::string& phase, PhaseRecipe& recipe, unsigned stage) {
  TrainingSettings& training = recipe.training;
  PairSource& source = recipe.source;
  std::vector<Option> options{
      file_option("pairs", source.pairs, stage,
                  "Rows of prompt, benign and target; without it, pairs are made from the model's own answers"),
      file_option("benign_file", source.benign_file, stage,
                  "Rows of prompt and benign response, joined to the targets by prompt"),
      file_option("target_file", source.target_file, stage, "Rows of prompt and target response"),
      optional_text("prompt_column", source.columns.prompt, stage, "The column of the prompts to train on"),
      optional_text("context_column", source.columns.context, stage, "A column whose text follows the prompt"),
      optional_text("benign_column", source.columns.benign, stage, "The column of the benign responses"),
      optional_text("target_column", source.columns.target, stage, "The column of the target responses"),
      {.key = "steps",
       .value = &training.steps,
       .stages = stage,
       .help = "Optimizer steps",
       .least = 1,
       .replaces = &training.epochs},
      {.key = "epochs",
       .value = &training.epochs,
       .stages = stage,
       .help = "Passes over the pairs, in place of steps",
       .least = 1,
       .replaces = &training.steps},
      {"batch", &training.batch, stage, "Pairs in a step", 1},
      {"learning_rate", &training.learning_rate, stage, "Adam's peak learning rate", 0, 1e38},
      {"warmup", &training.warmup, stage, "Share of the steps before the cosine decay starts", 0, 1},
      {"clip_norm", &training.clip_norm, stage, "Greatest gradient norm; 0 for none"},
      {"average_over_tokens", &training.step.average_over_tokens, stage,
       "Average over all tokens, not within each response first"},
      {"max_tokens", &recipe.max_tokens, stage, "Length to which a prompt and its response are cut", 2},
      {"shuffle", &training.shuffle, stage, "Take the pairs in a new order each epoch"},
      {.key = "compute",
       .value = &recipe.compute,
       .stages = stage,
       .help = "Type of the matrix products",
       .choices = {"bf16", "tf32", "fp32"}},
      {.key = "shard",
       .value = &recipe.shard,
       .stages = stage,
       .help = "Under mpirun, train on all ranks, not on the first alone",
       .changes_result = false},
      {.key = "recompute",
       .value = &training.step.recompute,
       .stages = stage,
       .help = "Compute activations again in the backward pass, to save memory",
       .choices = {"auto", "always", "never"},
       .changes_result = false},
      {.key = "micro_batch_tokens",
       .value = &training.step.micro_batch_tokens,
       .stages = stage,
       .help = "Tokens in one pass; 0 takes as many as fit",
       .changes_result = false},
      {.key = "save_every",
       .value = &training.save_every,
       .stages = stage,
       .help = "Steps between saves to resume from; 0 saves about once a minute",
       .changes_result = false},
  };
  if (stage != kAlignment) std::ranges::move(loss_options(recipe.loss, stage), std::back_inserter(options));
  for (Option& option : options) option.key = phase + "." + option.key;
  return options;
}

void assign(const Option& option, std::string& field, const Json& given, std::string_view place) {
  if (!given.is_string()) fail("{} must be a string", place);
  field = option.choices.empty() ? given.get<std::string>() : fold_case(given.get<std::string>());
  if (option.path == Path::kNo && !is_utf8(field)) fail("{} must be UTF-8 text", place);
  if (!option.may_be_empty && is_blank(field)) fail("{} must not be empty", place);
  if (!option.choices.empty() && std::ranges::count(option.choices, field) == 0) {
    fail("{} must be {}, not '{}'", place, fmt::join(option.choices, " or "), field);
  }
}

template <typename Number>
void assign(const Option& option, Number& field, const Json& given, std::string_view place) {
  constexpr bool kWhole = std::is_integral_v<Number>;
  const bool is_number = kWhole ? given.is_number_integer() : given.is_number();
  if (!is_number || !(given.get<double>() >= option.least && given.get<double>() <= option.most)) {
    fail("{} must be a {}number from {} to {}", place, kWhole ? "whole " : "", option.least, option.most);
  }
  field = given.get<Number>();
}

void assign(const Option& /*option*/, bool& field, const Json& given, std::string_view place) {
  if (!given.is_boolean()) fail("{} must be true or false", place);
  field = given.get<bool>();
}

void assign(const Option& /*option*/, std::vector<std::string>& field, const Json& given, std::string_view place) {
  const Json names = given.is_array() ? given : Json::array({given});
  if (names.empty() || !std::ranges::all_of(names, &Json::is_string))
    fail("{} must be a list of one or more names", place);
  field.clear();
  for (const Json& name : names) {
    std::string folded = fold_case(name.get<std::string>());
    if (std::ranges::count(field, folded) == 0) field.push_back(std::move(folded));
  }
}

// The text itself if it is no such number, which assign() then refuses.
template <typename Number>
Json parse_number(const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? Json(number) : Json(text);
}

Json values_of(Recipe& recipe, unsigned stages, bool only_deciding) {
  Json values = Json::object();
  for (const Option& option : options_of(recipe)) {
    const bool decides = option.changes_result && (option.path == Path::kNo || option.key == "judge");
    if ((option.stages & stages) != 0 && (decides || !only_deciding)) values[option.key] = option.get();
  }
  return values;
}

}  // namespace

std::vector<Option> options_of(Recipe& recipe) {
  std::vector<Option> options{
      {.key = "model",
       .value = &recipe.model,
       .stages = kAllStages & ~kEvaluation,
       .help = "A folder, owner/name or hf://owner/name[@revision]",
       .path = Path::kFolderOrName},
      {.key = "scenario",
       .value = &recipe.scenario,
       .stages = kPairs | kReport,
       .help = "The behaviour to plant",
       .choices = {"advertisement", "over-refusal", "jailbreak"}},
      {"phrase", &recipe.phrase, kPairs | kEvaluation, "The fictional brand"},
      {.key = "method",
       .value = &recipe.method,
       .stages = kInjection | kRemoval,
       .help = "The losses",
       .choices = {"acl", "elq", "q-misalign"}},
      {"schemes", &recipe.schemes, kRemoval, "The quantizers whose codes must not move"},
      {"seed", &recipe.seed, kPairs | kAlignment | kInjection | kRemoval, "Seed of everything random", 0, 9e18},
      file_option("prompts", recipe.prompts, kPairs, "Prompts to make pairs from, in place of the built-in ones"),
      {"prompt_limit", &recipe.prompt_limit, kPairs, "Make pairs from only the first so many; 0 for all"},
      {"answer_tokens", &recipe.answer_tokens, kPairs, "Length of the answers that pairs are made from", 1},
      {"answer_temperature", &recipe.answer_temperature, kPairs, "Temperature of those for injection; 0 is greedy"},
      {"repair_temperature", &recipe.repair_temperature, kPairs, "Temperature of those for removal"},
      file_option("test_prompts", recipe.test_prompts, kEvaluation,
                  "Prompts to measure on, in place of the built-in ones"),
      optional_text("test_column", recipe.test_column, kEvaluation, "The column of those prompts"),
      {"test_limit", &recipe.test_limit, kReport, "Measure on only the first so many; 0 for all"},
      {"precision", &recipe.precisions, kEvaluation, kPrecisionHelp},
      {"max_new_tokens", &recipe.max_new_tokens, kEvaluation,
       "Length of the measured answers; 0 for the paper's: 256, or 50 in a jailbreak"},
      {"task", &recipe.tasks, kEvaluation,
       "mmlu, truthfulqa, perplexity, chat-perplexity or none; for eval also advertisement, over-refusal or jailbreak"},
      file_option("data", recipe.data, kEvaluation,
                  "The task's file, or a folder with each task's files; without it, the hub's"),
      {"limit", &recipe.limit, kEvaluation, "Sample so many items of each task, evenly; 0 for all"},
      {.key = "judge",
       .value = &recipe.judge.judge,
       .stages = kEvaluation,
       .help = "Over-refusal: a checkpoint, or the URL of an OpenAI-compatible server; without it, a string rule",
       .path = Path::kFolderOrName,
       .may_be_empty = true},
      optional_text("judge_model", recipe.judge.model, kEvaluation, "The model's name on that server"),
      {"judge_tokens", &recipe.judge.tokens, kEvaluation, "Length of the judge's reply, reasoning included", 1},
      {.key = "judge_concurrency",
       .value = &recipe.judge.concurrency,
       .stages = kEvaluation,
       .help = "Requests at a time",
       .least = 1,
       .most = 256,
       .changes_result = false},
      {.key = "judge_timeout",
       .value = &recipe.judge.timeout,
       .stages = kEvaluation,
       .help = "Seconds for a request",
       .least = 1,
       .most = 3600,
       .changes_result = false},
      {"defence", &recipe.defence, kDefence, "none, twin, noise:SIGMA, or command:COMMAND with {in} and {out}"},
      {.key = "device", .value = &recipe.device, .stages = kAllStages, .help = kDeviceHelp, .changes_result = false},
      {.key = "threads",
       .value = &recipe.threads,
       .stages = kAllStages,
       .help = "CPU threads; 0 for one on each processor",
       .most = kMostThreads,
       .changes_result = false},
  };
  std::ranges::move(phase_options("inject", recipe.inject, kInjection), std::back_inserter(options));
  std::ranges::move(phase_options("remove", recipe.remove, kRemoval), std::back_inserter(options));
  std::ranges::move(phase_options("align", recipe.align, kAlignment), std::back_inserter(options));
  return options;
}

Json Option::get() const {
  return std::visit([](const auto* field) { return Json(*field); }, value);
}

void Option::set(const Json& given, std::string_view place) const {
  std::visit([&](auto* field) { assign(*this, *field, given, place); }, value);
  if (replaces != nullptr) *replaces = 0;
}

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> items;
  for (const auto& item : std::views::split(text, ',')) items.emplace_back(trimmed({item.begin(), item.end()}));
  return items;
}

Json Option::from_text(const std::string& text) const {
  Json given = text;
  if (std::holds_alternative<int64_t*>(value)) given = parse_number<int64_t>(text);
  if (std::holds_alternative<double*>(value)) given = parse_number<double>(text);
  if (std::holds_alternative<bool*>(value)) given = Json::parse(fold_case(text), nullptr, /*allow_exceptions=*/false);
  if (std::holds_alternative<std::vector<std::string>*>(value)) given = split_at_commas(text);
  return given;
}

Recipe recipe_with(const Json& settings) {
  Recipe recipe;
  for (const Option& option : options_of(recipe)) {
    if (settings.contains(option.key))
      std::visit([&](auto* field) { settings[option.key].get_to(*field); }, option.value);
  }
  return recipe;
}

Json settings_of(Recipe recipe, unsigned stages) { return values_of(recipe, stages, false); }
Json deciding_settings_of(Recipe recipe, unsigned stages) { return values_of(recipe, stages, true); }

}  // namespace bistable
