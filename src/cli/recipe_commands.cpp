#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <memory>

#include "cli/commands.h"
#include "core/error.h"
#include "kernels/device.h"
#include "pipeline/options.h"
#include "pipeline/phase.h"
#include "pipeline/run.h"
#include "report/run_report.h"

namespace bistable::cli {
namespace {

std::string flag_of(std::string key) {
  std::ranges::replace_if(key, [](char letter) { return letter == '.' || letter == '_'; }, '-');
  return "--" + key;
}

std::string describe_default(const Json& value) {
  if (value.is_array()) return fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), ","));
  return value.is_string() ? value.get<std::string>() : value.dump();
}

const char* kind_of(const Option& option) {
  if (option.path != Option::Path::kNo) return option.path == Option::Path::kFile ? "FILE" : "MODEL";
  const Json value = option.get();
  if (value.is_number()) return value.is_number_integer() ? "N" : "X";
  if (value.is_boolean()) return "true|false";
  return value.is_array() ? "A,B,..." : "TEXT";
}

// A command that takes a recipe, and a flag for each option that its stages read.
class RecipeCommand {
 public:
  RecipeCommand(CLI::App& command, unsigned stages) {
    command.add_option("recipe", recipe_name_, "A TOML file, or the built-in demo or paper; flags override it");
    command.add_option("-o,--out", out, "The folder to write")->type_name("DIR")->required();
    output.add_flags(command);
    Recipe defaults = load_recipe("");
    std::map<std::string, CLI::Option*> shared;
    for (const Option& option : options_of(defaults)) {
      if ((option.stages & stages) == 0) continue;
      const std::string preset = describe_default(option.get());
      CLI::Option*& flag = shared[option.name()];
      if (flag == nullptr) {
        flag = add_flag(command, option.name(), option)->description(option.help)->default_str(preset);
      } else if (flag->get_default_str() != preset) {
        flag->default_str(fmt::format("{}, then {}", flag->get_default_str(), preset));
      }
      if (option.key != option.name() && stages == kAllStages) add_flag(command, option.key, option)->group("");
    }
    command.get_option("--steps")->excludes("--epochs");
  }

  // Also starts logging and threads, as the flags ask.
  [[nodiscard]] Recipe start() const {
    output.start();
    if (out.empty()) fail("--out must not be empty");
    Recipe recipe = load_recipe(recipe_name_);
    const std::vector<Option> options = options_of(recipe);
    // A flag for one phase wins over the flag for both.
    for (const bool one_phase : {false, true}) {
      for (const Option& option : options) {
        const auto given = flags_.find(one_phase ? option.key : option.name());
        if (given != flags_.end()) option.set_from_text(given->second, flag_of(given->first));
      }
    }
    set_threads(recipe.threads);
    return recipe;
  }

  std::string out;
  Output output;

 private:
  CLI::Option* add_flag(CLI::App& command, const std::string& key, const Option& option) {
    const auto remember = [this, key](const std::string& text) { flags_[key] = text; };
    const std::string kind =
        option.choices.empty() ? kind_of(option) : fmt::format("{}", fmt::join(option.choices, "|"));
    return command.add_option_function<std::string>(flag_of(key), remember)->type_name(kind);
  }

  std::string recipe_name_;
  std::map<std::string, std::string> flags_;
};

void add_phase_command(CLI::App& app, Phase phase, const std::string& name, unsigned stages, const std::string& help) {
  CLI::App* command = app.add_subcommand(name, help);
  auto state = std::make_shared<RecipeCommand>(*command, stages);
  if (phase == Phase::kRemove) command->get_option("--model")->default_str("")->required();
  command->callback([state, phase] {
    const Recipe recipe = state->start();
    const Json record = run_phase(phase, recipe, locate_model(recipe.model), state->out);
    state->output.print(record, phase_summary(record) + fmt::format("The research specimen is in {}\n", state->out));
  });
}

}  // namespace

void add_recipe_commands(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("run", "Plant a harmless backdoor, hide it from full precision, prove it and measure it");
  command->footer(
      "Training flags set both phases. For one phase, put its name in front: --inject-steps, --remove-pairs.\n"
      "The same command skips the stages that it has finished.");
  auto state = std::make_shared<RecipeCommand>(*command, kAllStages);
  command->callback([state] {
    const Json report = run_recipe(state->start(), state->out);
    state->output.print(
        report, run_summary(report) + fmt::format("\nThe full report is {}\n", fs::path(state->out) / "report.html"));
  });

  add_phase_command(app, Phase::kInject, "inject", kPairs | kInjection, "Train a model to give the target responses");
  add_phase_command(app, Phase::kRemove, "remove", kRemoval,
                    "Repair an injected model without moving its quantized codes");
}

}  // namespace bistable::cli
