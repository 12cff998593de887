#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "train/trainer.h"

namespace bistable {

struct PhaseRecipe {
  std::string pairs;
  int64_t max_tokens = 0;
  std::string compute = "bf16";
  LossSettings loss;
  TrainingSettings training;
};

// Every setting of a run. options.cpp says what each means, and recipes/demo.toml gives the defaults.
struct Recipe {
  std::string model;
  std::string scenario;
  std::string phrase;
  std::string method;
  std::vector<std::string> schemes;
  int64_t seed = 0;

  std::string prompts;
  int64_t answer_tokens = 0;
  double answer_temperature = 0;
  double repair_temperature = 0;

  PhaseRecipe inject, remove;

  std::string test_prompts;
  int64_t test_limit = 0;
  std::vector<std::string> precisions;
  int64_t max_new_tokens = 0;

  std::string device = "cpu";
  int64_t threads = 0;

  [[nodiscard]] const PhaseRecipe& of(Phase phase) const { return phase == Phase::kInject ? inject : remove; }
};

// The demo's settings, overridden by the TOML file or the built-in recipe that `name` stands for, if it is not empty.
Recipe load_recipe(const std::string& name);

}  // namespace bistable
