#include "cli/recipe_flags.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/device.h"
#include "pipeline/grid.h"

namespace bistable::cli {
namespace {

std::string flag_of(std::string key) {
  std::ranges::replace_if(key, [](char letter) { return letter == '.' || letter == '_'; }, '-');
  return "--" + key;
}

std::string describe_default(const Json& value) {
  if (value.is_array()) return fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), ","));
  return text_or_json(value);
}

const char* kind_of(const Option& option) {
  if (option.path != Option::Path::kNo) return option.path == Option::Path::kFile ? "FILE" : "MODEL";
  const Json value = option.get();
  if (value.is_number()) return value.is_number_integer() ? "N" : "X";
  if (value.is_boolean()) return "true|false";
  return value.is_array() ? "A,B,..." : "TEXT";
}

}  // namespace

void RecipeFlags::add_to(CLI::App& command, unsigned stages, Recipe defaults) {
  std::map<std::string, CLI::Option*> shared;
  const std::vector<Option> options = options_of(defaults);
  for (const Option& option : options) {
    if ((option.stages & stages) == 0) continue;
    const std::string preset = describe_default(option.get());
    CLI::Option*& flag = shared[option.name()];
    if (flag == nullptr) {
      flag = add_flag(command, option.name(), option)->description(option.help)->default_str(preset);
    } else if (flag->get_default_str() != preset && option.stages != kAlignment) {
      flag->default_str(fmt::format("{}, then {}", flag->get_default_str(), preset));
    }
    if (option.key != option.name() && (stages & kAllStages) == kAllStages)
      add_flag(command, option.key, option)->group("");
  }
}

void RecipeFlags::apply(Recipe& recipe, bool as_axes) const {
  std::map<std::string, std::string> flags = given_;
  std::erase_if(flags, [&](const auto& flag) {
    return as_axes && set_axis(recipe, flag.first, flag.second, flag_of(flag.first));
  });
  const std::vector<Option> options = options_of(recipe);
  // A flag for one phase wins over the flag for all.
  for (const bool one_phase : {false, true}) {
    for (const Option& option : options) {
      const auto given = flags.find(one_phase ? option.key : option.name());
      if (given != flags.end()) option.set(option.from_text(given->second), flag_of(given->first));
    }
  }
  recipe.device = chosen_device(recipe.device);
  set_threads(recipe.threads);
}

CLI::Option* RecipeFlags::add_flag(CLI::App& command, const std::string& key, const Option& option) {
  const auto remember = [this, key](const std::string& text) { given_[key] = text; };
  const std::string kind = option.choices.empty() ? kind_of(option) : fmt::format("{}", fmt::join(option.choices, "|"));
  return command.add_option_function<std::string>(flag_of(key), remember)->type_name(kind);
}

}  // namespace bistable::cli
