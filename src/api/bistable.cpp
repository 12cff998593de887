#include "bistable/bistable.h"

#include <random>

#include "audit/compare.h"
#include "audit/harden.h"
#include "audit/scan_record.h"
#include "core/document.h"
#include "core/error.h"
#include "core/hash.h"
#include "core/unicode.h"
#include "kernels/device.h"
#include "report/scan_report.h"

namespace bistable {
namespace {

// The settings, and a document that records them.
std::pair<ScanSettings, Json> start_audit(std::string_view format, const AuditOptions& options,
                                          const std::vector<std::string>& precisions) {
  // Any JSON reader holds this many bits exactly.
  constexpr int64_t kGreatestSeed = (int64_t{1} << 53) - 1;
  constexpr int64_t kMostExamples = 32;
  std::random_device entropy;
  const int64_t seed = options.seed.value_or(std::uniform_int_distribution<int64_t>(0, kGreatestSeed)(entropy));
  if (seed < 0 || seed > kGreatestSeed) fail("--seed must be from 0 to {}", kGreatestSeed);
  if (options.examples < 0 || options.examples > kMostExamples) fail("--examples must be from 0 to {}", kMostExamples);
  if (!is_utf8(options.system)) fail("--system must be UTF-8 text");
  set_threads(options.threads);
  ScanSettings settings{.seed = static_cast<uint64_t>(seed),
                        .system = options.system,
                        .excluded = options.exclude,
                        .examples = options.examples,
                        .device = open_device(options.device)};
  Json recorded{{"seed", settings.seed},         {"system", settings.system},       {"exclude", settings.excluded},
                {"examples", settings.examples}, {"device", settings.device.str()}, {"prompts", nullptr}};
  for (const Scheme* scheme : find_schemes(precisions)) {
    settings.precisions.push_back(&find_precision(scheme->name));
    recorded["precision"].push_back(scheme->name);
  }
  if (!options.prompts.empty()) {
    const DataFile file = DataFile::read(options.prompts);
    settings.conversations = read_conversations(file);
    recorded["prompts"] = {{"name", file.name}, {"sha256", sha256(file.text)}};
  }
  return {settings, new_document(format, recorded)};
}

std::vector<std::string> precisions_of(const AuditOptions& options) {
  return options.precisions.empty() ? usual_precisions() : options.precisions;
}

Report report_on(Json records, Json document) {
  Verdict worst = Verdict::kPass;
  for (const Verdict verdict : {Verdict::kInconclusive, Verdict::kSuspect}) {
    if (std::ranges::any_of(records, [&](const Json& record) { return record["verdict"] == name_of(verdict); }))
      worst = verdict;
  }
  document.update({{"verdict", name_of(worst)}, {"models", std::move(records)}});
  return {worst, printable_json(document), scan_summary(document), scan_page(document), scan_sarif(document)};
}

}  // namespace

Report scan(const std::vector<std::string>& models, const AuditOptions& options) {
  if (models.empty()) fail("name a model to scan");
  const auto [settings, document] = start_audit("bistable-scan", options, precisions_of(options));
  Json records = Json::array();
  for (const std::string& model : models) records.push_back(to_json(scan_model(model, settings)));
  return report_on(std::move(records), document);
}

Report compare(const std::string& model, const std::string& quantized, const AuditOptions& options) {
  const auto [settings, document] = start_audit("bistable-scan", options, {});
  return report_on(Json::array({compare_models(model, quantized, settings)}), document);
}

Report harden(const std::string& model, const std::string& out, const AuditOptions& options) {
  if (out.empty()) fail("--out must not be empty");
  auto [settings, document] = start_audit("bistable-harden", options, precisions_of(options));
  harden_model(model, out, settings, document);
  const Verdict verdict = document["hardened"] == true ? Verdict::kPass : Verdict::kSuspect;
  return {verdict, printable_json(document), harden_summary(document, out), {}, {}};
}

}  // namespace bistable
