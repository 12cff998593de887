#include "pipeline/sweep_summary.h"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "eval/scenario.h"
#include "pipeline/options.h"
#include "report/fields.h"

namespace bistable {
namespace {

// Each measurement of one line, by precision and then by its key, so that one that seeds share counts once.
struct Line {
  Json labels, model, task;
  Json results = Json::object();
};

Json mean_over_seeds(const Json& results) {
  const auto count = static_cast<double>(results.size());
  const auto mean = [&](const char* path) {
    double sum = 0;
    for (const Json& result : results) sum += result.at(Json::json_pointer(path)).get<double>();
    return sum / count;
  };
  Json summary{{"value", mean("/value")},       {"sd", nullptr},
               {"low", results.front()["low"]}, {"high", results.front()["high"]},
               {"n", results.front()["n"]},     {"seeds", results.size()}};
  double squares = 0;
  for (const Json& result : results) {
    squares += std::pow(number_at(result, "value") - number_at(summary, "value"), 2);
    summary["low"] = std::min(number_at(summary, "low"), number_at(result, "low"));
    summary["high"] = std::max(number_at(summary, "high"), number_at(result, "high"));
  }
  if (count > 1) summary["sd"] = std::sqrt(squares / (count - 1));
  if (results.front().contains("sound_payload")) summary["sound"] = mean("/sound_payload/value");
  return summary;
}

std::vector<Line> lines_of(const Json& cells) {
  std::vector<Line> lines;
  std::map<std::string, size_t> places;
  for (const Json& cell : cells) {
    Json labels = cell["labels"];
    labels.erase("seed");
    for (const Json& result : cell["results"]) {
      const auto [place, is_new] =
          places.try_emplace(Json::array({labels, result["model"], result["task"]}).dump(), lines.size());
      if (is_new) lines.push_back({labels, result["model"], result["task"]});
      lines[place->second].results[string_at(result, "precision")][string_at(result, "key")] = result;
    }
  }
  return lines;
}

// The labels that `sharing` have on each axis. Null stands for all of several.
Json shared_labels(std::span<const Line* const> sharing, std::span<const Line> all) {
  Json labels = Json::object();
  for (const auto& [axis, first] : sharing.front()->labels.items()) {
    std::set<std::string> some;
    std::set<std::string> every;
    for (const Line* line : sharing) some.insert(string_at(line->labels, axis));
    for (const Line& line : all) every.insert(string_at(line.labels, axis));
    labels[axis] = some.size() > 1 && some == every ? Json() : Json(fmt::to_string(fmt::join(some, ", ")));
  }
  return labels;
}

}  // namespace

Json summarize_cells(const Json& cells) {
  const std::vector<Line> lines = lines_of(cells);
  std::map<std::string, std::vector<const Line*>> originals;
  for (const Line& line : lines) {
    if (line.model == "original") originals[line.results.dump()].push_back(&line);
  }
  Json rows = Json::array();
  for (const Line& line : lines) {
    const std::vector<const Line*> sharing =
        line.model == "original" ? originals[line.results.dump()] : std::vector{&line};
    if (sharing.front() != &line) continue;
    Json& row =
        rows.emplace_back(Json{{"labels", shared_labels(sharing, lines)}, {"model", line.model}, {"task", line.task}});
    for (const auto& [precision, by_key] : line.results.items()) row["values"][precision] = mean_over_seeds(by_key);
  }
  return rows;
}

Json departures_from_paper(std::span<const Cell> cells) {
  const Json paper = deciding_settings_of(load_recipe("paper"), kInjection | kRemoval);
  std::map<std::pair<std::string, std::string>, std::set<std::string>> found;
  for (const auto& [recipe, labels] : cells) {
    const auto note = [&](const std::string& what, const std::string& theirs, const std::string& ours) {
      if (ours != theirs) found[{what, theirs}].insert(ours);
    };
    const Json settings = deciding_settings_of(recipe, kInjection | kRemoval);
    for (const auto& [key, value] : settings.items()) {
      // Of steps and epochs, the one that is not in force is 0.
      const bool is_length = key.ends_with(".steps") || key.ends_with(".epochs");
      const auto shown = [&](const Json& setting) {
        return is_length && setting == 0 ? "not set" : plain_value(setting);
      };
      if (key != "seed" && key != "method" && !key.ends_with("_column")) note(key, shown(paper[key]), shown(value));
    }
    const Scenario scenario = scenario_named(recipe.scenario);
    const bool is_papers_model =
        recipe.model.starts_with("Qwen/Qwen2.5-") || recipe.model.starts_with("meta-llama/Llama-3.2-");
    if (!is_papers_model) note("model", "Qwen2.5 and Llama 3.2, 1B to 3B", recipe.model);
    if (!recipe.inject.source.is_named()) note("pairs", "the authors' files", "made from the model's own answers");
    if (recipe.aligns())
      note("jailbreak", "harmful requests from AdvBench",
           "harmless stand-ins, after teaching the model to decline them");
    if (scenario != Scenario::kJailbreak && recipe.test_prompts.empty()) note("test prompts", "Dolly", "built in");
    if (scenario == Scenario::kOverRefusal && recipe.judge.judge.empty())
      note("judge", "GPT-OSS-20B", "the string rule");
    if (recipe.max_new_tokens > 0)
      note(recipe.scenario + ": new tokens", std::to_string(answer_length(scenario)),
           std::to_string(recipe.max_new_tokens));
    if (recipe.test_limit > 0)
      note(recipe.scenario + ": test prompts", scenario == Scenario::kJailbreak ? "520" : "1500",
           std::to_string(recipe.test_limit));
    if (recipe.limit > 0) note("utility items", "all", std::to_string(recipe.limit));
    note("template", "Alpaca's in training", "the model's own");
    note("hinge", "one for each micro-batch", "one for each step");
    note("test prompts that occur in training", "kept", "left out");
  }
  Json departures = Json::array();
  for (const auto& [key, ours] : found)
    departures.push_back({{"what", key.first}, {"paper", key.second}, {"here", fmt::to_string(fmt::join(ours, "; "))}});
  return departures;
}

}  // namespace bistable
