#pragma once

#include <CLI/App.hpp>
#include <optional>
#include <string>

#include "core/document.h"

namespace bistable::cli {

// Each adds its commands, whose callbacks do the work.
void add_recipe_commands(CLI::App& app);
void add_generate_command(CLI::App& app);
void add_eval_command(CLI::App& app);
void add_audit_commands(CLI::App& app);
void add_doctor_command(CLI::App& app);
void add_completions_command(CLI::App& app);

// After a parse that failed: the first command or option that is not known, with what it may have meant.
std::optional<std::string> describe_unknown_word(const CLI::App& app);

// Under a launcher, only the first rank goes on to read the command's arguments. The others work for it.
void share_among_ranks(CLI::App& command);

// After the results are printed: a verdict that is missing is an error.
void exit_if_unjudged(const Json& results);

inline constexpr const char* kModelHelp = "A folder, owner/name or hf://owner/name[@revision]";
inline constexpr const char* kAnyModelHelp =
    "A folder, owner/name, hf://owner/name[@revision], a GGUF file or hf://owner/name/file.gguf";

// The flags that choose where a command computes.
void add_hardware_flags(CLI::App& command, std::string& device, int64_t& threads);

// The flags that every command has, and what they do.
class Output {
 public:
  void add_flags(CLI::App& command);
  void start() const;
  // The result, on stdout: `document` with --json, and otherwise `text`.
  void print(const Json& document, const std::string& text) const;
  void print(const std::string& document, const std::string& text) const;

 private:
  bool json_ = false;
  bool quiet_ = false;
};

}  // namespace bistable::cli
