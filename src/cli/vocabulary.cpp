// What the command line can say about its own words: completions, and what a mistyped one may have meant.
#include <fmt/ranges.h>

#include <CLI/ExtraValidators.hpp>
#include <memory>

#include "cli/commands.h"
#include "core/spelling.h"
#include "core/unicode.h"

namespace bistable::cli {
namespace {

std::vector<const CLI::App*> commands_of(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App*) { return true; });
}

std::vector<std::string> words_after(const CLI::App& command) {
  std::vector<std::string> words;
  for (const CLI::App* inner : commands_of(command)) words.push_back(inner->get_name());
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
  }
  return words;
}

std::string for_bash(const CLI::App& app) {
  std::string cases;
  for (const CLI::App* command : commands_of(app))
    cases += fmt::format("    {}) words='{}' ;;\n", command->get_name(), fmt::join(words_after(*command), " "));
  return fmt::format(R"(_bistable() {{
  local words='{}' word="${{COMP_WORDS[COMP_CWORD]}}"
  case "${{COMP_WORDS[1]}}" in
{}  esac
  if [[ $COMP_CWORD == 1 || $word == -* ]]; then COMPREPLY=($(compgen -W "$words" -- "$word")); fi
}}
complete -o default -F _bistable bistable
)",
                     fmt::join(words_after(app), " "), cases);
}

std::string for_fish(const CLI::App& app) {
  std::string script;
  for (const CLI::App* command : commands_of(app)) {
    script += fmt::format("complete -c bistable -n __fish_use_subcommand -f -a {}\n", command->get_name());
    for (const std::string& word : words_after(*command))
      script += fmt::format("complete -c bistable -n '__fish_seen_subcommand_from {}' -l {}\n", command->get_name(),
                            word.substr(2));
  }
  return script;
}

}  // namespace

void add_completions_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("completions", "Print a script that completes commands and flags in a shell");
  auto shell = std::make_shared<std::string>();
  command->add_option("shell", *shell)->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
  command->callback([&app, shell] {
    const char* const opening =
        *shell == "zsh" ? "autoload -U compinit bashcompinit; (( $+functions[compdef] )) || compinit; bashcompinit\n"
                        : "";
    Output().print(Json(), *shell == "fish" ? for_fish(app) : opening + for_bash(app));
  });
}

std::optional<std::string> describe_unknown_word(const CLI::App& app) {
  const CLI::App& command = app.get_subcommands().empty() ? app : *app.get_subcommands().front();
  for (const std::string& word : command.remaining()) {
    if (&command != &app && !word.starts_with('-')) continue;
    const std::string name = word.substr(0, word.find('='));
    return fmt::format("{} is not {}{}; --help lists them", excerpt(name),
                       name.starts_with('-') ? "an option" : "a command", suggestion(name, words_after(command)));
  }
  return std::nullopt;
}

}  // namespace bistable::cli
