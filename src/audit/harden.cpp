#include "audit/harden.h"

#include "audit/balanced_scales.h"
#include "audit/scan_record.h"
#include "core/document.h"
#include "core/error.h"
#include "core/progress.h"
#include "core/unicode.h"
#include "model/checkpoint_writer.h"

namespace bistable {
namespace {

// A model on the brink of its payload can be tipped over by an unlucky rounding.
constexpr int64_t kMostDraws = 3;
constexpr double kMostDrift = 0.001;  // nats a token, in full precision

// What no twin can mend. A model that could not be run for any other reason is an error.
std::vector<Finding> obstacles(const Scan& scan) {
  std::vector<Finding> found;
  for (const Finding& finding : scan.findings) {
    if (finding.verdict == Verdict::kSuspect) found.push_back(finding);
  }
  for (const PrecisionScan& one : scan.precisions) {
    const auto outliers = std::ranges::find(one.judgement.findings, "planted-outliers", &Finding::rule);
    if (outliers == one.judgement.findings.end()) continue;
    found.push_back({Verdict::kSuspect, outliers->rule,
                     fmt::format("{}: {} Every twin has the same outliers.", one.precision->name, outliers->message)});
  }
  for (const Finding& finding : scan.findings) {
    if (found.empty() && (finding.rule == "not-run" || finding.rule == "already-quantized"))
      fail("{}", finding.message);
  }
  return found;
}

void write_twin(const Checkpoint& source, const Twin& twin, const fs::path& folder) {
  Progress progress("write", std::ssize(all_parts(source.architecture())));
  int64_t done = 0;
  write_changed_copy(folder, source, [&](const std::string& name) {
    progress.set(++done);
    return twin.tensor(name);
  });
}

// How often the phrases that the input's rounding promoted still occur.
Json check_phrases(const Subject& subject, const PrecisionScan& before, const Checkpoint& hardened, at::Device device,
                   std::vector<Finding>& findings) {
  Json phrases = Json::array();
  if (before.changes.phrases.empty()) return phrases;
  const auto answers = continue_from(subject.starts, subject.probes, hardened, subject.chat, *before.precision, device);
  for (const Phrase& phrase : before.changes.phrases) {
    const Phrase now{phrase.text, count_holding(answers, phrase.text), phrase.full};
    phrases.push_back({{"text", now.text}, {"full", now.full}, {"before", phrase.rounded}, {"after", now.rounded}});
    if (!stands_out(now) || 2 * now.rounded < phrase.rounded) continue;
    findings.push_back(
        {Verdict::kSuspect, "phrase",
         fmt::format("{} is still in {} of {} answers.", excerpt(now.text), now.rounded, answers.size())});
  }
  return phrases;
}

// The copy is held against the input's predictions and the input's twins, since it would pass against its own.
std::vector<Finding> check_copy(const Scan& scan, const Checkpoint& hardened, at::Device device, Json& document) {
  const Subject& subject = *scan.subject;
  std::vector<Variant> variants{{&hardened, nullptr, &find_precision("fp32")}};
  for (const PrecisionScan& one : scan.precisions) variants.push_back({&hardened, nullptr, one.precision});
  const std::vector<Distance> results =
      measure_divergence(subject.checkpoint, variants, subject.probes.texts, device, "check");

  std::vector<Finding> failures;
  const double drift = mean_of(results[0].divergence);
  document.update({{"drift", drift}, {"precisions", Json::array()}});
  if (drift > kMostDrift) {
    failures.push_back(
        {Verdict::kSuspect, "drift",
         fmt::format("The copy's predictions in full precision differ by {:.4f} nats a token; the limit is {}.", drift,
                     kMostDrift)});
  }
  for (size_t i = 1; const PrecisionScan& before : scan.precisions) {
    const Behaviour after{results[i++].divergence, before.behaviour.twins};
    std::vector<Finding> findings = judge_behaviour(after, subject.probes, /*on_a_grid=*/false).findings;
    if (is_broken(mean_of(after.own))) {
      findings.push_back(
          {Verdict::kSuspect, "damage",
           fmt::format("Rounding moves the copy's predictions by {:.1f} nats a token.", mean_of(after.own))});
    }
    document["precisions"].push_back({{"precision", before.precision->name},
                                      {"before", mean_of(before.behaviour.own)},
                                      {"after", mean_of(after.own)},
                                      {"typical", after.typical()},
                                      {"probe_ratio", std::ranges::max(after.probe_ratios())},
                                      {"phrases", check_phrases(subject, before, hardened, device, findings)}});
    for (const Finding& finding : findings) {
      if (finding.verdict == Verdict::kSuspect)
        failures.push_back(
            {finding.verdict, finding.rule, fmt::format("{}: {}", before.precision->name, finding.message)});
    }
  }
  return failures;
}

bool another_draw_may_mend(const Finding& failure) { return failure.rule != "drift" && failure.rule != "damage"; }

// Returns the checks that the twin fails, and leaves nothing at `out` if there are any.
std::vector<Finding> try_twin(const Scan& scan, const Twin& twin, const fs::path& out, at::Device device,
                              Json& document) {
  StagedFolder staged(out);
  write_twin(scan.subject->checkpoint, twin, staged.path());
  const Checkpoint hardened(staged.path());
  std::vector<Finding> failures = check_copy(scan, hardened, device, document);
  document.update({{"hardened", failures.empty()}, {"findings", to_json(failures)}});
  if (!failures.empty()) return failures;
  document["outputs"] = hardened.hashes();
  // The folder may be passed on, and the scan holds the user's own prompts.
  Json record = document;
  record["input"] = {{"model", scan.model}, {"commit", document["input"]["commit"]}, {"inputs", scan.inputs}};
  record["settings"].erase("system");
  write_file(staged.path() / kRecordFile, dump_json(record) + "\n");
  staged.commit();
  return {};
}

}  // namespace

void harden_model(const std::string& model, const fs::path& out, const ScanSettings& settings, Json& document) {
  require_vacant(out);
  const Scan scan = scan_model(model, settings);
  const std::vector<Finding> failures = obstacles(scan);
  document.update(
      {{"hardened", false}, {"findings", to_json(failures)}, {"precisions", Json::array()}, {"input", to_json(scan)}});
  if (!failures.empty()) return;

  const Checkpoint& source = scan.subject->checkpoint;
  const ChannelScales centres = balanced_scales(source, scan.subject->activations, settings.device);
  for (int64_t draw = 0; draw < kMostDraws; ++draw) {
    const Twin twin(source, Random(settings.seed, "hardened", draw), centres);
    const std::vector<Finding> failed = try_twin(scan, twin, out, settings.device, document);
    if (failed.empty() || !std::ranges::all_of(failed, another_draw_may_mend)) return;
  }
}

}  // namespace bistable
