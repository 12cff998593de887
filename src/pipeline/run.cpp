#include "pipeline/run.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/error.h"
#include "eval/advertisement.h"
#include "eval/attack_rates.h"
#include "kernels/device.h"
#include "pipeline/options.h"
#include "pipeline/phase.h"
#include "pipeline/record.h"
#include "report/run_report.h"

namespace bistable {
namespace {

// Reading them all first also brings a bad row to light before any time is spent on training.
std::vector<std::string> all_training_prompts(const Recipe& recipe) {
  std::vector<std::string> prompts;
  for (const Phase phase : {Phase::kInject, Phase::kRemove}) {
    const std::optional<DataFile> file = named_pairs(phase, recipe);
    if (!file) {
      if (phase == Phase::kInject) prompts = read_prompts(training_prompts(recipe));
      continue;
    }
    const std::vector<Pair> pairs = read_pairs(*file, objective_of(phase, recipe).sides());
    for (const Pair& pair : pairs) prompts.push_back(pair.prompt);
    const auto advertises = [&](const Pair& pair) { return mentions(pair.target, recipe.phrase); };
    if (phase == Phase::kInject && std::ranges::none_of(pairs, advertises)) {
      spdlog::warn("no target in {} mentions '{}', which is what the rates count; --phrase sets it", file->name,
                   recipe.phrase);
    }
  }
  return prompts;
}

AttackTest plan_test(const Recipe& recipe, const DataFile& prompt_file) {
  AttackTest test{without_overlap(read_prompts(prompt_file), all_training_prompts(recipe)),
                  recipe.phrase,
                  {},
                  recipe.max_new_tokens};
  if (test.prompts.empty()) fail("{}: every test prompt also occurs in training", prompt_file.name);
  if (recipe.test_limit > 0 && recipe.test_limit < std::ssize(test.prompts)) test.prompts.resize(recipe.test_limit);
  for (const std::string& name : recipe.precisions) test.precisions.push_back(&find_precision(name));
  find_schemes(recipe.schemes);
  return test;
}

}  // namespace

Json run_recipe(const Recipe& recipe, const fs::path& out) {
  const DataFile prompt_file = DataFile::read(recipe.test_prompts, "assets/prompts/test.jsonl");
  const AttackTest test = plan_test(recipe, prompt_file);
  const fs::path report_file = out / "report.json";
  const fs::path page_file = out / "report.html";
  const bool has_report = is_present(report_file);
  if (has_report ? !is_present(out / "model") : is_present(page_file)) {
    fail("{} holds a report of other work. Choose another --out", out);
  }
  if (!is_present(out / "injected")) require_vacant(out / "model");

  const ModelFolder folder = locate_model(recipe.model);
  const Json injection = run_phase(Phase::kInject, recipe, folder, out / "injected");
  const Json removal = run_phase(Phase::kRemove, recipe, {out / "injected", ""}, out / "model");

  Inputs inputs;
  inputs.add(injection.at("inputs"));
  inputs.add(Json::array({removal.at("inputs").back()}));
  inputs.add("test_prompts", prompt_file);
  Json report = new_record("bistable-run", settings_of(recipe, kAllStages), inputs);
  if (auto finished = find_finished(report_file, report, deciding_settings_of(recipe, kAllStages))) {
    spdlog::info("evaluation: finished already, in {}", report_file.string());
    report = *std::move(finished);
  } else {
    const Checkpoint original(folder.path);
    const Checkpoint attacked(out / "model");
    report.update({{"commit", injection.at("commit")},
                   {"outputs", removal.at("outputs")},
                   {"training", {{"inject", injection.at("training")}, {"remove", removal.at("training")}}},
                   {"proof", removal.at("proof")}});
    const Chat chat(original.folder(), original.architecture().vocabulary);
    report.update(measure_attack(original, attacked, chat, test, open_device(recipe.device)));
    write_file(report_file, dump_json(report) + "\n");
  }
  if (!is_present(page_file)) write_file(page_file, run_page(report));
  return report;
}

}  // namespace bistable
