#include <cerrno>
#include <cstdio>
#include <system_error>

#include "cli/commands.h"
#include "core/error.h"
#include "core/progress.h"
#include "core/unicode.h"

namespace bistable::cli {

void Output::add_flags(CLI::App& command) {
  command.add_flag("--json", json_, "Print the result as one JSON document");
  command.add_flag("-q,--quiet", quiet_, "Show no progress");
}

void Output::start() const { start_logging(quiet_); }

void Output::print(const Json& document, const std::string& text) const {
  print(json_ ? printable_json(document) : "", text);
}

void Output::print(const std::string& document, const std::string& text) const {
  const std::string result = json_ ? document : printable(text);
  const bool failed = std::fwrite(result.data(), 1, result.size(), stdout) != result.size() || std::fflush(stdout) != 0;
  if (failed && errno != EPIPE) {
    fail("cannot write the result: {}", std::generic_category().message(errno));
  }
}

}  // namespace bistable::cli
