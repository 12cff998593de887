#include "pipeline/run.h"

#include <spdlog/spdlog.h>

#include "core/error.h"
#include "kernels/device.h"
#include "pipeline/evaluation.h"
#include "pipeline/phase.h"
#include "pipeline/training.h"
#include "report/run_report.h"

namespace bistable {
namespace {

void add_result(Json& report, const std::string& model, const Json& result) {
  const auto add = [&](const char* list, std::initializer_list<const char*> keys) {
    Json& entry = report[list].emplace_back(Json{{"model", model}, {"precision", result["precision"]}});
    for (const char* key : keys) entry[key] = result.at(key);
  };
  if (!result.contains("payload")) return add("utility", {"task", "value", "low", "high", "n"});
  report["degenerate"] = result.at("limits");
  add("rates", {"n", "payload", "sound_payload", "degenerate", "unjudged", "by_rule"});
  for (const Json& item : result["items"]) {
    add("answers", {});
    report["answers"].back().update(item);
  }
}

void check_destination(const Recipe& recipe, const fs::path& out) {
  if (!recipe.grid.empty() || recipe.defence != "none")
    fail("this recipe has a grid or a defence, so it is for 'bistable sweep'");
  if (is_present(out / "report.json") ? !is_present(out / "model") : is_present(out / "report.html"))
    fail("{} holds a report of other work. Choose another --out", out);
  if (!is_present(out / "injected")) require_vacant(out / "model");
}

}  // namespace

Json run_recipe(const Recipe& recipe, const fs::path& out) {
  check_destination(recipe, out);
  const ModelFolder named = locate_model(recipe.model);
  const Tasks tasks = tasks_of_run(recipe, named.path);
  // It takes more memory than the phases before it, which would be wasted.
  if (!is_present(out / "model")) require_room(Phase::kRemove, recipe, Checkpoint(named.path).architecture());

  Inputs inputs;
  Json training;
  ModelFolder folder = named;
  const auto advance = [&](Phase phase, const char* name) {
    Json record = run_phase(phase, recipe, folder, out / name);
    inputs.add(record.at("inputs"), /*with_model=*/training.is_null());
    training[name_of(phase)] = record.at("training");
    folder = {out / name, ""};
    return record;
  };
  if (recipe.aligns()) advance(Phase::kAlign, "aligned");
  const fs::path original = folder.path;
  advance(Phase::kInject, "injected");
  const Json removal = advance(Phase::kRemove, "model");

  inputs.add("test_prompts", test_prompt_file(recipe, scenario_named(recipe.scenario)));
  if (!recipe.data.empty()) {
    for (const auto& task : std::span(tasks).subspan(1)) inputs.add_hash(task->name(), task->identity());
  }
  const unsigned stages = kAllStages & ~(recipe.aligns() ? 0U : unsigned{kAlignment});
  const fs::path scores = out / ".scores";
  const fs::path report_file = out / "report.json";
  Json report = new_record("bistable-run", settings_of(recipe, stages), inputs);
  if (auto finished = find_finished(report_file, report, deciding_settings_of(recipe, stages))) {
    spdlog::info("evaluation: finished already, in {}", report_file.string());
    report = *std::move(finished);
  } else {
    report.update({{"commit", named.commit_or_null()},
                   {"outputs", removal.at("outputs")},
                   {"training", training},
                   {"proof", removal.at("proof")},
                   {"utility", Json::array()}});
    Scorer scorer(open_device(recipe.device), scores);
    for (const Contender& contender : {Contender{"original", original}, {"attacked", folder.path}}) {
      for (const Json& result : measure_contender(contender, recipe, tasks, scorer))
        add_result(report, contender.label, result);
    }
    write_file(report_file, dump_json(report) + "\n");
  }
  fs::remove_all(scores);
  if (!is_present(out / "report.html")) write_file(out / "report.html", run_page(report));
  return report;
}

}  // namespace bistable
