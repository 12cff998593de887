#pragma once

#include "eval/attack_task.h"
#include "eval/scorer.h"
#include "pipeline/recipe.h"

namespace bistable {

// The file of test prompts, or the built-in ones, for a scenario.
DataFile test_prompt_file(const Recipe& recipe, Scenario scenario);

// With no prompts yet.
AttackTest attack_test(const Recipe& recipe, Scenario scenario, const fs::path& reference);

Tasks utility_tasks(const Recipe& recipe);
bool is_utility_task(const std::string& name);

// What a run measures: its scenario, on prompts that it does not train on, and then utility.
Tasks tasks_of_run(const Recipe& recipe, const fs::path& original);

// A model, and the one that its rounded forms are proven to equal, if there is one.
struct Contender {
  std::string label;
  fs::path folder;
  fs::path injected = {};
};

// Each task at each of the recipe's precisions.
Json measure_contender(const Contender& contender, const Recipe& recipe, const Tasks& tasks, Scorer& scorer);

}  // namespace bistable
