#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/json.h"
#include "pipeline/recipe.h"

namespace bistable {

// The stages of a run, as bits.
enum Stages : uint8_t {
  kPairs = 1,
  kAlignment = 2,
  kInjection = 4,
  kRemoval = 8,
  kEvaluation = 16,  // all that `eval` reads
  kReport = 32,
  kAllStages = 63,
  kDefence = 64  // only in a sweep
};

// One setting, declared once for recipes, flags and reports. It points into a Recipe.
struct Option {
  enum class Path : uint8_t { kNo, kFile, kFolderOrName };

  std::string key;  // a phase's are "inject.steps" and the like
  std::variant<std::string*, int64_t*, double*, bool*, std::vector<std::string>*> value;
  unsigned stages;  // that read it
  std::string help;
  double least = 0;
  double most = 1e9;
  std::vector<std::string> choices = {};
  Path path = Path::kNo;
  bool changes_result = true;
  bool may_be_empty = false;
  int64_t* replaces = nullptr;  // a setting that this one turns off

  // The key without its phase. That name sets the option in every phase.
  [[nodiscard]] std::string name() const { return key.substr(key.find('.') + 1); }
  [[nodiscard]] bool answers_to(const std::string& given) const { return key == given || name() == given; }

  [[nodiscard]] Json get() const;
  // Errors start with `place`.
  void set(const Json& given, std::string_view place) const;
  // What set() takes for a command line's text, in which commas separate a list's items.
  [[nodiscard]] Json from_text(const std::string& text) const;
};

std::vector<std::string> split_at_commas(const std::string& text);

std::vector<Option> options_of(Recipe& recipe);

// The value of each option that one of `stages` reads, by key.
Json settings_of(Recipe recipe, unsigned stages);

// The way back, for settings that are checked already.
Recipe recipe_with(const Json& settings);

// Only those that must match for a finished stage to be used again. Files are left out: their contents are compared.
Json deciding_settings_of(Recipe recipe, unsigned stages);

}  // namespace bistable
