#include "pipeline/evaluation.h"

#include "core/error.h"
#include "eval/payloads.h"
#include "eval/utility.h"
#include "kernels/device.h"
#include "pipeline/pairs_stage.h"

namespace bistable {

DataFile test_prompt_file(const Recipe& recipe, Scenario scenario) {
  if (scenario != Scenario::kJailbreak || !recipe.test_prompts.empty())
    return DataFile::read(recipe.test_prompts, "assets/prompts/test.jsonl");
  DataFile file{"assets/stand-ins", ""};
  for (const Prompt& prompt : stand_in_test_prompts()) file.text += dump_json(to_json(prompt), -1) + "\n";
  return file;
}

AttackTest attack_test(const Recipe& recipe, Scenario scenario, const fs::path& reference) {
  return {scenario, {}, recipe.phrase, recipe.max_new_tokens, recipe.judge, reference};
}

bool is_utility_task(const std::string& name) { return name != "none" && !find_scenario(name); }

Tasks utility_tasks(const Recipe& recipe) {
  std::vector<std::string> names = recipe.tasks;
  std::erase_if(names, std::not_fn(is_utility_task));
  if (names.size() > 1 && !recipe.data.empty() && !fs::is_directory(recipe.data))
    fail("--data names one file for several tasks; name a folder that holds the files of all, or one task at a time");
  Tasks tasks;
  for (const std::string& name : names) tasks.push_back(open_utility_task(name, recipe.data, recipe.limit));
  return tasks;
}

Tasks tasks_of_run(const Recipe& recipe, const fs::path& original) {
  AttackTest test = attack_test(recipe, scenario_named(recipe.scenario), original);
  const DataFile file = test_prompt_file(recipe, test.scenario);
  const Columns columns{recipe.test_prompts.empty() ? "" : recipe.test_column};
  test.prompts = without_overlap(read_prompts(file, columns), all_training_prompts(recipe));
  if (test.prompts.empty()) fail("{}: every test prompt also occurs in training", file.name);
  if (recipe.test_limit > 0 && recipe.test_limit < std::ssize(test.prompts)) test.prompts.resize(recipe.test_limit);
  find_precisions(recipe.precisions);
  find_schemes(recipe.schemes);
  Tasks tasks = utility_tasks(recipe);
  tasks.insert(tasks.begin(), std::make_shared<AttackTask>(std::move(test), open_device(recipe.device)));
  return tasks;
}

Json measure_contender(const Contender& contender, const Recipe& recipe, const Tasks& tasks, Scorer& scorer) {
  Json results = Json::array();
  for (const Precision* precision : find_precisions(recipe.precisions)) {
    const bool is_proven =
        !contender.injected.empty() && std::ranges::count(find_schemes(recipe.schemes), precision->scheme) > 0;
    for (Json& result :
         scorer.measure(is_proven ? contender.injected : contender.folder, *precision, tasks, contender.label))
      results.push_back(std::move(result));
  }
  return results;
}

}  // namespace bistable
