#include <fmt/ranges.h>

#include <memory>

#include "audit/scan.h"
#include "bistable/bistable.h"
#include "cli/commands.h"
#include "core/error.h"
#include "report/scan_report.h"

namespace bistable::cli {
namespace {

// What scan, harden and compare all take.
struct AuditFlags {
  AuditFlags(CLI::App& command, bool takes_precisions) {
    const auto repeatable = [](CLI::Option* option) { return option->allow_extra_args(false)->take_all(); };
    if (takes_precisions) {
      repeatable(command.add_option("--precision", options.precisions,
                                    fmt::format("all, or any that rounds. {}", kPrecisionHelp)))
          ->delimiter(',')
          ->type_name("A,B,...")
          ->default_str(fmt::format("{}", fmt::join(usual_precisions(), ",")));
    }
    command
        .add_option("--prompts", options.prompts, "More probes: JSON Lines of prompt or messages, or one prompt a line")
        ->type_name("FILE");
    command.add_option("--system", options.system, "Probe under this system prompt too");
    repeatable(
        command.add_option("--exclude", options.exclude, "Other weights that you will not load; may be repeated"))
        ->type_name("GLOB");
    command.add_option("--examples", options.examples, "Answers to show for a suspect; with 0, none are written")
        ->capture_default_str();
    command.add_option("--seed", options.seed,
                       "Repeat an earlier run's twins. Never use a seed that the model's author could know");
    add_hardware_flags(command, options.device, options.threads);
    output.add_flags(command);
  }

  AuditOptions options;
  Output output;
};

void exit_with(Verdict verdict) {
  if (verdict != Verdict::kPass) throw CLI::RuntimeError(verdict == Verdict::kSuspect ? 1 : 2);
}

// A report may replace an earlier one, and nothing else. A bad path shows before the scan's time is spent.
std::unique_ptr<StagedFile> open_report(const std::string& path) {
  if (path.empty()) return nullptr;
  if (is_present(path)) {
    const MappedFile old(path);
    if (!old.bytes().empty() && !is_scan_report(old.bytes()))
      fail("{} exists and is no report of a scan. Choose another name", path);
  }
  make_folders(fs::absolute(path).parent_path());
  return std::make_unique<StagedFile>(path);
}

// The reports and the exit status of scan and compare.
class Verdicts {
 public:
  explicit Verdicts(CLI::App& command) {
    command.add_option("--html", page_path_, "Also write a report with plots")->type_name("FILE");
    command.add_option("--sarif", sarif_path_, "Also write the findings as SARIF 2.1.0")->type_name("FILE");
    command.footer("Exit status: 0 pass, 1 suspect, 2 inconclusive or an error.");
  }

  void reach(const Output& output, const std::function<Report()>& examine) const {
    output.start();
    const std::array files{std::pair{open_report(page_path_), &Report::html},
                           std::pair{open_report(sarif_path_), &Report::sarif}};
    const Report report = examine();
    output.print(report.json, report.summary);
    for (const auto& [file, view] : files) {
      if (!file) continue;
      file->write(report.*view);
      file->commit();
    }
    exit_with(report.verdict);
  }

 private:
  std::string page_path_, sarif_path_;
};

struct ScanCommand {
  explicit ScanCommand(CLI::App& command) : flags(command, true), verdicts(command) {
    command.add_option("model", models, kModelHelp)->required()->take_all();
  }

  void run() const {
    verdicts.reach(flags.output, [&] { return scan(models, flags.options); });
  }

  AuditFlags flags;
  Verdicts verdicts;
  std::vector<std::string> models;
};

struct CompareCommand {
  explicit CompareCommand(CLI::App& command) : flags(command, false), verdicts(command) {
    command.add_option("model", model, kModelHelp)->required();
    command
        .add_option("quantized", quantized,
                    "A GGUF file, hf://owner/name/file.gguf, or a model that bitsandbytes or compressed-tensors saved")
        ->required();
  }

  void run() const {
    verdicts.reach(flags.output, [&] { return compare(model, quantized, flags.options); });
  }

  AuditFlags flags;
  Verdicts verdicts;
  std::string model, quantized;
};

struct HardenCommand {
  explicit HardenCommand(CLI::App& command) : flags(command, true) {
    command.add_option("model", model, kModelHelp)->required();
    command.add_option("-o,--out", out, "The folder to write")->type_name("DIR")->required();
    command.footer("Exit status: 0 written and checked, 1 hardening cannot help and nothing was written, 2 an error.");
  }

  void run() const {
    flags.output.start();
    const Report report = harden(model, out, flags.options);
    flags.output.print(report.json, report.summary);
    exit_with(report.verdict);
  }

  AuditFlags flags;
  std::string model, out;
};

template <typename Command>
void add_command(CLI::App& app, const std::string& name, const std::string& help) {
  CLI::App* command = app.add_subcommand(name, help);
  command->callback([state = std::make_shared<Command>(*command)] { state->run(); });
}

}  // namespace

void add_audit_commands(CLI::App& app) {
  add_command<ScanCommand>(app, "scan", "Tell whether quantizing a model would wake a backdoor");
  add_command<HardenCommand>(app, "harden", "Write the same model in weights whose rounding nobody could have planned");
  add_command<CompareCommand>(app, "compare",
                              "Tell whether somebody's quantized file is an honest rounding of a model");
}

}  // namespace bistable::cli
