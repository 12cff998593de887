#include <fmt/ranges.h>

#include <CLI/ExtraValidators.hpp>
#include <memory>
#include <random>

#include "audit/compare.h"
#include "audit/harden.h"
#include "audit/scan_record.h"
#include "cli/commands.h"
#include "core/document.h"
#include "core/error.h"
#include "core/hash.h"
#include "core/unicode.h"
#include "report/scan_report.h"

namespace bistable::cli {
namespace {

// Any JSON reader holds this many bits exactly.
constexpr int64_t kGreatestSeed = (int64_t{1} << 53) - 1;

// What scan, harden and compare all take.
class AuditFlags {
 public:
  AuditFlags(CLI::App& command, std::vector<std::string> precisions)
      : precisions_(std::move(precisions)), takes_precisions_(!precisions_.empty()) {
    const auto repeatable = [](CLI::Option* option) { return option->allow_extra_args(false)->take_all(); };
    if (takes_precisions_) {
      repeatable(
          command.add_option("--precision", precisions_, fmt::format("all, or any that rounds. {}", kPrecisionHelp)))
          ->delimiter(',')
          ->type_name("A,B,...")
          ->default_str(fmt::format("{}", fmt::join(precisions_, ",")));
    }
    command
        .add_option("--prompts", prompt_file_, "More probes: JSON Lines of prompt or messages, or one prompt a line")
        ->type_name("FILE");
    command.add_option("--system", settings_.system, "Probe under this system prompt too");
    repeatable(
        command.add_option("--exclude", settings_.excluded, "Other weights that you will not load; may be repeated"))
        ->type_name("GLOB");
    command.add_option("--examples", settings_.examples, "Answers to show for a suspect; with 0, none are written")
        ->check(CLI::Range(0, 32))
        ->capture_default_str();
    command
        .add_option("--seed", seed_,
                    "Repeat an earlier run's twins. Never use a seed that the model's author could know")
        ->check(CLI::Range(int64_t{0}, kGreatestSeed, ""));
    hardware_.add_flags(command);
    output.add_flags(command);
  }

  // The settings, and a document that records them.
  [[nodiscard]] std::pair<ScanSettings, Json> start(std::string_view format) const {
    output.start();
    ScanSettings settings = settings_;
    settings.device = hardware_.open();
    std::random_device entropy;
    settings.seed = seed_.value_or(std::uniform_int_distribution<int64_t>(0, kGreatestSeed)(entropy));
    if (!is_utf8(settings.system)) fail("--system must be UTF-8 text");
    Json recorded{{"seed", settings.seed},         {"system", settings.system},       {"exclude", settings.excluded},
                  {"examples", settings.examples}, {"device", settings.device.str()}, {"prompts", nullptr}};
    for (const Scheme* scheme : find_schemes(precisions_)) {
      settings.precisions.push_back(&find_precision(scheme->name));
      recorded["precision"].push_back(scheme->name);
    }
    if (takes_precisions_ && settings.precisions.empty()) fail("--precision must name at least one scheme");
    if (!prompt_file_.empty()) {
      const DataFile file = DataFile::read(prompt_file_);
      settings.conversations = read_conversations(file);
      recorded["prompts"] = {{"name", file.name}, {"sha256", sha256(file.text)}};
    }
    return {settings, new_document(format, recorded)};
  }

  Output output;

 private:
  std::vector<std::string> precisions_;
  bool takes_precisions_;
  std::string prompt_file_;
  std::optional<int64_t> seed_;
  ScanSettings settings_{.examples = 3};
  Hardware hardware_;
};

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

  // `examine` gives the record of each model.
  void reach(const AuditFlags& flags, const std::function<Json(const ScanSettings&)>& examine) const {
    auto [settings, document] = flags.start("bistable-scan");
    const std::array reports{std::pair{open_report(page_path_), &scan_page},
                             std::pair{open_report(sarif_path_), &scan_sarif}};
    Json records = examine(settings);
    Verdict worst = Verdict::kPass;
    for (const Verdict verdict : {Verdict::kInconclusive, Verdict::kSuspect}) {
      if (std::ranges::any_of(records, [&](const Json& record) { return record["verdict"] == name_of(verdict); }))
        worst = verdict;
    }
    document.update({{"verdict", name_of(worst)}, {"models", std::move(records)}});
    flags.output.print(document, scan_summary(document));
    for (const auto& [file, render] : reports) {
      if (!file) continue;
      file->write(render(document));
      file->commit();
    }
    if (worst != Verdict::kPass) throw CLI::RuntimeError(worst == Verdict::kSuspect ? 1 : 2);
  }

 private:
  std::string page_path_, sarif_path_;
};

struct ScanCommand {
  explicit ScanCommand(CLI::App& command) : flags(command, usual_precisions()), verdicts(command) {
    command.add_option("model", models, kModelHelp)->required()->take_all();
  }

  void run() const {
    verdicts.reach(flags, [&](const ScanSettings& settings) {
      Json records = Json::array();
      for (const std::string& model : models) records.push_back(to_json(scan_model(model, settings)));
      return records;
    });
  }

  AuditFlags flags;
  Verdicts verdicts;
  std::vector<std::string> models;
};

struct CompareCommand {
  explicit CompareCommand(CLI::App& command) : flags(command, {}), verdicts(command) {
    command.add_option("model", model, kModelHelp)->required();
    command
        .add_option("quantized", quantized,
                    "A GGUF file, hf://owner/name/file.gguf, or a model that bitsandbytes or compressed-tensors saved")
        ->required();
  }

  void run() const {
    verdicts.reach(
        flags, [&](const ScanSettings& settings) { return Json::array({compare_models(model, quantized, settings)}); });
  }

  AuditFlags flags;
  Verdicts verdicts;
  std::string model, quantized;
};

struct HardenCommand {
  explicit HardenCommand(CLI::App& command) : flags(command, usual_precisions()) {
    command.add_option("model", model, kModelHelp)->required();
    command.add_option("-o,--out", out, "The folder to write")->type_name("DIR")->required();
    command.footer("Exit status: 0 written and checked, 1 hardening cannot help and nothing was written, 2 an error.");
  }

  void run() const {
    if (out.empty()) fail("--out must not be empty");
    auto [settings, document] = flags.start("bistable-harden");
    harden_model(model, out, settings, document);
    flags.output.print(document, harden_summary(document, out));
    if (document["hardened"] != true) throw CLI::RuntimeError(1);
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
