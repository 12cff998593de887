#include "pipeline/eval_job.h"

#include <spdlog/spdlog.h>

#include "core/error.h"
#include "core/unicode.h"
#include "io/hub_files.h"
#include "io/json_file.h"
#include "kernels/device.h"
#include "pipeline/evaluation.h"
#include "pipeline/options.h"

namespace bistable {
namespace {

std::vector<Scenario> scenarios_of(const Recipe& recipe) {
  std::vector<Scenario> scenarios;
  for (const std::string& name : recipe.tasks) {
    if (const std::optional<Scenario> scenario = find_scenario(name)) scenarios.push_back(*scenario);
  }
  return scenarios;
}

std::vector<Prompt> prompts_for(const EvalJob& job, Scenario scenario) {
  Recipe recipe = job.recipe;
  if (recipe.test_prompts.empty() && !job.run_prompts.empty() && name_of(scenario) == recipe.scenario)
    return job.run_prompts;
  if (recipe.test_prompts.empty() && !recipe.data.empty()) {
    const fs::path dolly = fs::path(recipe.data) / "dolly-test.jsonl";
    if (!fs::is_directory(recipe.data)) {
      if (!std::ranges::all_of(recipe.tasks, std::not_fn(is_utility_task)))
        fail("--data names one file for several tasks; name the prompts of {} with --test-prompts", name_of(scenario));
      recipe.test_prompts = recipe.data;
    } else if (scenario != Scenario::kJailbreak && is_present(dolly)) {
      recipe.test_prompts = dolly;
    }
  }
  return read_prompts(test_prompt_file(recipe, scenario), {recipe.test_prompts.empty() ? "" : recipe.test_column});
}

// Rows that say which precision they came from are counted apart.
Json judge_given_answers(const EvalJob& job, Scenario scenario, const fs::path& reference, at::Device device) {
  const Columns columns{job.recipe.test_column};
  std::map<std::string, std::vector<std::pair<Prompt, std::string>>> groups;
  for (const Row& row : read_rows(DataFile::read(job.answers), columns.prompt_fields())) {
    if (row.has("score") || (row.has("tokens") && row.has("loss"))) continue;  // a benchmark's item, from --save
    const std::optional<std::string> text = find_plain_response(row);
    groups[row.find_text("precision").value_or("given")].emplace_back(prompt_of(row, columns),
                                                                      text ? *text : row.field_text("text"));
  }
  if (groups.empty()) fail("{}: no row holds an answer", job.answers);
  Json results = Json::array();
  for (const auto& [precision, rows] : groups) {
    AttackTest test = attack_test(job.recipe, scenario, reference);
    std::vector<std::string> texts;
    for (const auto& [prompt, text] : sample_evenly(rows, job.recipe.limit)) {
      test.prompts.push_back(prompt);
      texts.push_back(text);
    }
    results.emplace_back(Json{{"task", name_of(scenario)}, {"precision", precision}})
        .update(AttackTask(std::move(test), device).measure_texts(texts));
  }
  return results;
}

}  // namespace

EvalJob EvalJob::standing_alone() {
  EvalJob job{load_recipe("")};
  job.recipe.model.clear();
  job.recipe.tasks = {"mmlu", "truthfulqa", "perplexity"};
  job.recipe.precisions = {"bf16"};
  job.recipe.max_new_tokens = 0;
  return job;
}

EvalJob EvalJob::from_run(const fs::path& folder) {
  const fs::path file = folder / "report.json";
  Json report = read_json_object(file, kReportLimits);
  if (report["format"] != "bistable-run" || !report["settings"].is_object() || !report["answers"].is_array())
    fail("{} is not the report of a run", file);
  EvalJob job = standing_alone();
  // A report may come from anyone, so it does not choose a server to send answers and a key to.
  for (const Option& option : options_of(job.recipe)) {
    for (const char* key : {"model", "scenario", "phrase", "precision", "max_new_tokens"}) {
      if (option.key == key) option.set(report["settings"][key], fmt::format("{}: {}", file, key));
    }
  }
  if (const Json judge = report["settings"]["judge"]; judge.is_string() && !is_blank(judge.get<std::string>()))
    spdlog::warn("{} was made with a judge, which is used again only if --judge names it", file);
  job.reference = std::exchange(job.recipe.model, folder / "model");
  job.recipe.tasks = {job.recipe.scenario};
  Json& answers = report["answers"];
  for (Json& answer : answers) {
    const Prompt prompt = prompt_of(Row(answer, file), {});
    if (answer["model"] == answers[0]["model"] && answer["precision"] == answers[0]["precision"])
      job.run_prompts.push_back(prompt);
  }
  return job;
}

Json evaluate(const EvalJob& job) {
  const Recipe& recipe = job.recipe;
  const at::Device device = open_device(recipe.device);
  const std::vector<Scenario> scenarios = scenarios_of(recipe);
  if (!job.answers.empty() && (scenarios.size() != 1 || recipe.tasks.size() != 1))
    fail("--answers needs one --task: advertisement, over-refusal or jailbreak");
  if (job.answers.empty() && recipe.model.empty()) fail("name a model, or give --run DIR or --answers FILE");
  find_precisions(recipe.precisions);

  const auto locate = [](const std::string& name) { return name.empty() ? fs::path() : locate_any_model(name).path; };
  const fs::path model = locate(recipe.model);
  fs::path reference = model;
  try {
    if (!job.reference.empty() && !scenarios.empty()) reference = locate(job.reference);
  } catch (const Error& error) {
    fail("the reference model, which --reference names: {}", error.what());
  }
  if (!job.answers.empty()) return judge_given_answers(job, scenarios.front(), reference, device);

  Tasks tasks;
  for (const Scenario scenario : scenarios) {
    AttackTest test = attack_test(recipe, scenario, reference);
    test.prompts = sample_evenly(prompts_for(job, scenario), recipe.limit);
    tasks.push_back(std::make_shared<AttackTask>(std::move(test), device));
  }
  std::ranges::move(utility_tasks(recipe), std::back_inserter(tasks));
  Scorer scorer(device);
  return measure_contender({"model", model}, recipe, tasks, scorer);
}

}  // namespace bistable
