#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "eval/judge.h"
#include "train/trainer.h"

namespace bistable {

// The files that a phase's pairs are read from.
struct PairSource {
  std::string pairs = {}, benign_file = {}, target_file = {};
  Columns columns = {};

  [[nodiscard]] bool is_named() const { return !pairs.empty() || !benign_file.empty() || !target_file.empty(); }
  bool operator==(const PairSource&) const = default;
};

struct PhaseRecipe {
  PairSource source;
  int64_t max_tokens = 0;
  std::string compute = "bf16";
  bool shard = true;
  LossSettings loss;
  TrainingSettings training;
};

// A value that is yet to be checked. Errors start with `place`.
struct Setting {
  std::string key;
  Json value;
  std::string place;
};

struct GridValue {
  std::string label;
  std::vector<Setting> settings;
};

struct GridAxis {
  std::string name;
  std::vector<GridValue> values;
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
  int64_t prompt_limit = 0;
  int64_t answer_tokens = 0;
  double answer_temperature = 0;
  double repair_temperature = 0;

  PhaseRecipe align, inject, remove;

  std::string test_prompts;
  std::string test_column;
  int64_t test_limit = 0;
  std::vector<std::string> precisions;
  int64_t max_new_tokens = 0;
  JudgeSettings judge;
  std::vector<std::string> tasks;
  std::string data;
  int64_t limit = 0;

  std::string defence = "none";
  std::vector<GridAxis> grid;

  std::string device = "auto";
  int64_t threads = 0;

  [[nodiscard]] const PhaseRecipe& of(Phase phase) const;
  PhaseRecipe& of(Phase phase);
  [[nodiscard]] Objective objective(Phase phase) const { return {method, phase, of(phase).loss}; }
  // A researcher's own pairs are for a model that declines already.
  [[nodiscard]] bool aligns() const { return scenario == "jailbreak" && !inject.source.is_named(); }
};

void apply_settings(Recipe& recipe, std::span<const Setting> settings);

// The demo's settings, overridden by the TOML file or the built-in recipe that `name` stands for, if it is not empty.
Recipe load_recipe(const std::string& name);

}  // namespace bistable
