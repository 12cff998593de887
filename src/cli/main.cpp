#include <c10/util/Exception.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "cli/commands.h"
#include "core/unicode.h"
#include "kernels/machine.h"
#include "ranks/ranks.h"

namespace {

int report_error(std::string_view message) {
  constexpr int kErrorStatus = 2;
  std::cerr << "bistable: " + bistable::ranks::take_turn_to_fail() + bistable::printable_line(message) + "\n";
  return kErrorStatus;
}

int run(int argc, char** argv) {
  CLI::App app("Finds, disarms and reproduces backdoors that wake when a language model is quantized.", "bistable");
  app.set_version_flag("--version", "bistable " BISTABLE_VERSION);
  app.require_subcommand(0, 1);
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  bistable::cli::add_audit_commands(app);
  bistable::cli::add_recipe_commands(app);
  bistable::cli::add_eval_command(app);
  bistable::cli::add_generate_command(app);
  bistable::cli::add_doctor_command(app);
  bistable::cli::add_completions_command(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::RuntimeError& outcome) {
    return outcome.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return report_error(bistable::cli::describe_unknown_word(app).value_or(error.what()));
  }
  return app.get_subcommands().empty() ? report_error("name a command; --help lists them") : 0;
}

int run_and_report(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::bad_alloc&) {
    return report_error("out of memory");
  } catch (const c10::Error& error) {
    return report_error(error.msg());
  } catch (const std::exception& error) {
    return report_error(error.what());
  }
}

}  // namespace

int main(int argc, char** argv) {
  // A limit on file size should fail a write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  // A reader that has seen enough should not cost the reports, or the verdict. Unlike ignoring, this ends at exec.
  std::signal(SIGPIPE, [](int) {});
  bistable::prepare_process();
  const int status = run_and_report(argc, argv);
  bistable::ranks::leave(status);
  // Taking libtorch's operators down again would cost a quarter of a short command's time.
  std::cout.flush();
  std::_Exit(status);
}
