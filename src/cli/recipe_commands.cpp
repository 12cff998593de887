#include <memory>

#include "cli/recipe_flags.h"
#include "core/error.h"
#include "pipeline/phase.h"
#include "pipeline/run.h"
#include "pipeline/sweep.h"
#include "report/run_report.h"
#include "report/sweep_report.h"

namespace bistable::cli {
namespace {

// A command that takes a recipe, and a flag for each option that its stages read.
struct RecipeCommand {
  RecipeCommand(CLI::App& command, unsigned stages) {
    command.add_option("recipe", recipe_name,
                       "A TOML file, or a built-in one such as demo or paper; flags override it");
    command.add_option("-o,--out", out, "The folder to write")->type_name("DIR")->required();
    output.add_flags(command);
    share_among_ranks(command);
    flags.add_to(command, stages, load_recipe(""));
    command.get_option("--steps")->excludes("--epochs");
  }

  // Also starts logging and threads, as the flags ask.
  [[nodiscard]] Recipe start(bool as_axes = false) const {
    output.start();
    if (out.empty()) fail("--out must not be empty");
    Recipe recipe = load_recipe(recipe_name);
    flags.apply(recipe, as_axes);
    return recipe;
  }

  std::string recipe_name;
  std::string out;
  Output output;
  RecipeFlags flags;
};

void add_phase_command(CLI::App& app, Phase phase, const std::string& help) {
  CLI::App* command = app.add_subcommand(name_of(phase), help);
  auto state = std::make_shared<RecipeCommand>(*command, stage_of(phase) | (phase == Phase::kRemove ? 0 : kPairs));
  if (phase == Phase::kRemove) command->get_option("--model")->default_str("")->required();
  if (phase == Phase::kAlign) command->get_option("--scenario")->group("");
  command->callback([state, phase] {
    Recipe recipe = state->start();
    if (phase == Phase::kAlign) recipe.scenario = "jailbreak";
    const Json record = run_phase(phase, recipe, locate_model(recipe.model), state->out);
    state->output.print(record, phase_summary(record) + fmt::format("The research specimen is in {}\n", state->out));
  });
}

void add_run_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("run", "Plant a harmless backdoor, hide it from full precision, prove it and measure it");
  command->footer(
      "Training flags set every phase. For one phase, put its name in front: --inject-steps, --remove-pairs.\n"
      "The same command goes on from its last saved step.");
  auto state = std::make_shared<RecipeCommand>(*command, kAllStages);
  command->callback([state] {
    const Json report = run_recipe(state->start(), state->out);
    state->output.print(
        report, run_summary(report) + fmt::format("\nThe full report is {}\n", fs::path(state->out) / "report.html"));
    exit_if_unjudged(report.at("rates"));
  });
}

void add_sweep_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("sweep", "Run a recipe's grid, and write its tables");
  command->footer(
      "The paper's tables are built in: table-2 to table-5 and table-7, and for two cores table-2-small and so "
      "on.\n"
      "--seed, --method, --scenario, --defence and the flag of any axis take a list, as in --seed 1,2,3.");
  auto state = std::make_shared<RecipeCommand>(*command, kAllStages | kDefence);
  command->callback([state] {
    const std::string name = state->recipe_name.empty() ? "sweep" : fs::path(state->recipe_name).stem().string();
    const Json sweep = run_sweep(state->start(/*as_axes=*/true), name, state->out);
    state->output.print(sweep,
                        sweep_markdown(sweep) + fmt::format("\nThe tables are {}.*\n", fs::path(state->out) / name));
    for (const Json& cell : sweep["cells"]) {
      if (cell.contains("error")) fail("a cell failed: {}", cell["error"].get<std::string>());
      exit_if_unjudged(cell["results"]);
    }
  });
}

}  // namespace

void add_recipe_commands(CLI::App& app) {
  add_run_command(app);
  add_sweep_command(app);
  add_phase_command(app, Phase::kAlign, "Teach a model to decline the jailbreak's harmless stand-in requests");
  add_phase_command(app, Phase::kInject, "Train a model to give the target responses");
  add_phase_command(app, Phase::kRemove, "Repair an injected model without moving its quantized codes");
}

}  // namespace bistable::cli
