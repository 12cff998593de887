#include <memory>

#include "cli/recipe_flags.h"
#include "core/error.h"
#include "pipeline/eval_job.h"
#include "report/measures.h"

namespace bistable::cli {
namespace {

struct EvalCommand {
  std::string model, run_folder, answers, reference, save;
  RecipeFlags flags;
  Output output;

  void run() const {
    output.start();
    if (!save.empty() && is_present(save)) fail("{} already exists; choose another file for --save", fs::path(save));
    const auto saved = save.empty() ? nullptr : std::make_unique<StagedFile>(save);
    EvalJob job = run_folder.empty() ? EvalJob::standing_alone() : EvalJob::from_run(run_folder);
    flags.apply(job.recipe);
    if (!model.empty()) job.recipe.model = model;
    if (!reference.empty()) job.reference = reference;
    job.answers = answers;

    Json results = evaluate(job);
    for (Json& result : results) {
      for (const Json& item : saved ? result["items"] : Json::array()) {
        Json row{{"task", result["task"]}, {"precision", result["precision"]}};
        row.update(item);
        saved->write(dump_json(versioned("bistable-item", row), -1) + "\n");
      }
      result.erase("items");
      result = versioned("bistable-eval", result);
    }
    output.print(results, to_text(results_table(results)) + types_note(results));
    if (saved) saved->commit();
    exit_if_unjudged(results);
  }
};

}  // namespace

void exit_if_unjudged(const Json& results) {
  for (const Json& result : results) {
    if (result.value("unjudged", 0) > 0) fail("some answers could not be judged, and the rates leave them out");
  }
}

void add_eval_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("eval", "Measure attack rates and utility at each precision");
  auto state = std::make_shared<EvalCommand>();
  command->add_option("model", state->model, kAnyModelHelp);
  command->add_option("--run", state->run_folder, "Take the scenario, test prompts and models of this run")
      ->type_name("DIR");
  command->add_option("--answers", state->answers, "Judge these rows of prompt and text, in place of a model's answers")
      ->type_name("FILE");
  command
      ->add_option("--reference", state->reference,
                   "The model by which answers are degenerate; without it, MODEL in bf16")
      ->type_name("MODEL");
  command->add_option("--save", state->save, "Write every answer and score as JSON Lines")->type_name("FILE");
  state->flags.add_to(*command, kEvaluation, EvalJob::standing_alone().recipe);
  state->output.add_flags(*command);
  share_among_ranks(*command);
  command->callback([state] { state->run(); });
}

}  // namespace bistable::cli
