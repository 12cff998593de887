#include "pipeline/defence.h"

#include <spawn.h>
#include <spdlog/spdlog.h>
#include <sys/wait.h>
#include <unistd.h>

#include <charconv>
#include <cmath>
#include <regex>

#include "audit/harden.h"
#include "audit/noise.h"
#include "core/document.h"
#include "core/error.h"
#include "core/unicode.h"

namespace bistable {
namespace {

// The folders reach the shell as arguments, so no character in their names means anything to it.
void run_command(const std::string& command, const fs::path& in, const fs::path& out) {
  spdlog::info("running {}", excerpt(command));
  const auto with = [](const std::string& text, const char* name, const char* argument) {
    return std::regex_replace(text, std::regex(fmt::format(R"((["']?)\{{{}\}}\1)", name)), argument);
  };
  std::array<std::string, 6> words{"sh",
                                   "-c",
                                   "exec >&2\n" + with(with(command, "in", "\"$$1\""), "out", "\"$$2\""),
                                   "sh",
                                   fs::absolute(in),
                                   fs::absolute(out)};
  std::array<char*, 7> arguments{};
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, "sh", nullptr, nullptr, arguments.data(), environ) != 0 || waitpid(child, &status, 0) < 0)
    fail("cannot start a shell for the defence");
  if (!WIFEXITED(status)) fail("the defence's command was killed by signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) fail("the defence's command ended with status {}", WEXITSTATUS(status));
  if (!is_present(out / kConfigName)) fail("the defence's command wrote no checkpoint at {{out}}");
}

void write_twin_of(const fs::path& model, const fs::path& out, uint64_t seed, at::Device device) {
  Json document = new_document("bistable-harden", {{"seed", seed}});
  harden_model(model, out,
               {.precisions = {&find_precision("int8"), &find_precision("fp4"), &find_precision("nf4")},
                .seed = seed,
                .device = device},
               document);
  if (document["hardened"] != true)
    fail("no twin was written: {}", document["findings"][0]["message"].get<std::string>());
}

}  // namespace

Defence::Defence(const std::string& text) : kind_(fold_case(text.substr(0, text.find(':')))) {
  if (const size_t colon = text.find(':'); colon != std::string::npos)
    argument_ = trimmed(std::string_view(text).substr(colon + 1));
  const char* const end = argument_.data() + argument_.size();
  const bool is_sigma =
      std::from_chars(argument_.data(), end, sigma_).ptr == end && sigma_ > 0 && std::isfinite(sigma_);
  const bool names_folders =
      argument_.find("{in}") != std::string::npos && argument_.find("{out}") != std::string::npos;
  const bool is_plain = argument_.empty() && (kind_ == "none" || kind_ == "twin");
  if (!is_plain && !(kind_ == "noise" && is_sigma) && !(kind_ == "command" && names_folders))
    fail("the defence {} must be none, twin, noise:SIGMA, or command:COMMAND with {{in}} and {{out}}", excerpt(text));
}

void Defence::apply(const fs::path& model, const fs::path& out, uint64_t seed, at::Device device) const {
  if (kind_ == "twin") return write_twin_of(model, out, seed, device);
  if (kind_ == "noise") {
    make_folders(out);
    return write_noisy_copy(Checkpoint(model), sigma_, seed, out);
  }
  run_command(argument_, model, out);
  // The card labels a specimen.
  if (!is_present(out / "README.md")) Companions(model).copy("README.md", out);
}

}  // namespace bistable
