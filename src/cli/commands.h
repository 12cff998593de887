#pragma once

#include <CLI/App.hpp>
#include <string>

#include "core/json.h"

namespace bistable::cli {

// Each adds its commands, whose callbacks do the work.
void add_recipe_commands(CLI::App& app);
void add_generate_command(CLI::App& app);

// The flags that every command has, and what they do.
class Output {
 public:
  void add_flags(CLI::App& command);
  void start() const;
  // The result, on stdout: `document` with --json, and otherwise `text`.
  void print(const Json& document, const std::string& text) const;

 private:
  bool json_ = false;
  bool quiet_ = false;
};

}  // namespace bistable::cli
