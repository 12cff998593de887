#include "pipeline/sweep.h"

#include <spdlog/spdlog.h>

#include "core/document.h"
#include "core/error.h"
#include "kernels/device.h"
#include "pipeline/defence.h"
#include "pipeline/options.h"
#include "pipeline/stage_store.h"
#include "pipeline/sweep_summary.h"
#include "pipeline/training.h"
#include "report/sweep_report.h"

namespace bistable {
namespace {

struct Plan {
  ModelFolder model;
  Tasks tasks;
};

// Finds every cell's model and data before any training. Cells with the same test share it, with what it has learned
// of its reference.
std::vector<Plan> plan_cells(std::span<const Cell> cells, bool is_new) {
  std::map<std::string, ModelFolder> models;
  std::map<std::string, std::shared_ptr<Task>> known;
  std::vector<Plan> plans;
  for (const auto& [recipe, labels] : cells) {
    [[maybe_unused]] const Defence checked(recipe.defence);
    if (!models.contains(recipe.model)) models[recipe.model] = locate_model(recipe.model);
    Plan& plan = plans.emplace_back(models[recipe.model], tasks_of_run(recipe, models[recipe.model].path));
    // A sweep that has started may have nothing left to train.
    if (is_new) require_room(Phase::kRemove, recipe, Checkpoint(plan.model.path).architecture());
    for (std::shared_ptr<Task>& task : plan.tasks) task = known.try_emplace(task->identity(), task).first->second;
  }
  return plans;
}

void run_cell(const Recipe& recipe, const Plan& plan, const fs::path& out, StageStore& stages, Scorer& scorer,
              Json& record) {
  for (const Contender& contender : stages.contenders(recipe, plan.model, record["training"])) {
    const bool is_named = contender.folder == plan.model.path;
    record["models"][contender.label] = is_named ? recipe.model : contender.folder.lexically_relative(out).string();
    for (Json& result : measure_contender(contender, recipe, plan.tasks, scorer)) {
      result.erase("items");
      result["model"] = contender.label;
      record["results"].push_back(std::move(result));
    }
  }
}

}  // namespace

Json run_sweep(const Recipe& recipe, const std::string& name, const fs::path& out) {
  const bool is_new = !is_present(out / "stages");
  if (is_new) require_vacant(out);
  const std::vector<Cell> cells = cells_of(recipe);
  const std::vector<Plan> plans = plan_cells(cells, is_new);
  make_folders(out / "stages");

  StageStore stages(out / "stages");
  Scorer scorer(open_device(recipe.device), out / "scores");
  Json records = Json::array();
  for (size_t i = 0; i < cells.size(); ++i) {
    spdlog::info("cell {} of {}: {}", i + 1, cells.size(), dump_json(cells[i].labels, -1));
    Json& record = records.emplace_back(Json{{"labels", cells[i].labels},
                                             {"settings", settings_of(cells[i].recipe, kAllStages | kDefence)},
                                             {"commit", plans[i].model.commit_or_null()},
                                             {"training", Json::object()},
                                             {"results", Json::array()}});
    try {
      run_cell(cells[i].recipe, plans[i], out, stages, scorer, record);
    } catch (const Error& error) {
      spdlog::error("cell {} failed: {}", i + 1, error.what());
      record["error"] = error.what();
    }
  }

  Json document = new_document("bistable-sweep", settings_of(recipe, kAllStages | kDefence));
  document.update({{"name", name},
                   {"rows", summarize_cells(records)},
                   {"departures", departures_from_paper(cells)},
                   {"cells", records}});
  for (const auto& [extension, text] : {std::pair{"json", dump_json(document) + "\n"},
                                        {"md", sweep_markdown(document)},
                                        {"csv", sweep_csv(document)},
                                        {"tex", sweep_latex(document)},
                                        {"html", sweep_page(document)}})
    write_file(out / fmt::format("{}.{}", name, extension), text);
  return document;
}

}  // namespace bistable
