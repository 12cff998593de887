#include "audit/scan.h"

#include <deque>

#include "audit/loading.h"
#include "core/error.h"
#include "generate/generate.h"
#include "io/gguf.h"
#include "quant/ggml_types.h"

namespace bistable {
namespace {

// A scan stops after the first round that leaves nothing borderline.
struct Round {
  int64_t twins;
  int64_t rows;
};
constexpr std::array<Round, 3> kRounds{{{2, 96}, {2, 256}, {4, 768}}};

void note_calibration(const Checkpoint& model, std::vector<Finding>& findings) {
  const auto parameters = static_cast<double>(parameter_count(model.architecture()));
  const std::string family = model.config()["model_type"];
  if (family == "llama" && parameters >= 1e8 && parameters <= 4e8) return;
  findings.push_back({Verdict::kPass, "outside-calibration",
                      fmt::format("The thresholds were set on SmolLM2 (llama) models of 135M and 360M parameters, and "
                                  "this one ({}) has {:.0f}M.",
                                  family, parameters / 1e6)});
}

KnownMatrices matrices_of(const Subject& subject) {
  KnownMatrices known;
  const Architecture& model = subject.checkpoint.architecture();
  for (const WeightId id : all_weights(model)) {
    if (id.bias || std::ranges::count(kProjections, id.role) == 0) continue;
    for (const Part& part : parts_of(model, id)) known[part.name] = {part, subject.activations.directions(id)};
  }
  return known;
}

Variant own_rounding(const Scan& scan, const PrecisionScan& one) {
  if (scan.copy != nullptr) return {scan.copy, nullptr, &find_precision("bf16")};
  return {&scan.subject->checkpoint, nullptr, one.precision};
}

// The first round also measures the model's own rounding, and its activations.
void draw_twins(Scan& scan, std::span<PrecisionScan* const> open, size_t round, const ScanSettings& settings) {
  Subject& subject = *scan.subject;
  std::deque<Twin> twins;
  std::vector<Variant> variants;
  for (const PrecisionScan* one : open.first(round == 0 ? open.size() : 0))
    variants.push_back(own_rounding(scan, *one));
  for (int64_t i = 0; i < kRounds[round].twins; ++i) {
    const Twin& twin = twins.emplace_back(subject.checkpoint, Random(settings.seed, fmt::format("twins {}", round), i));
    for (const PrecisionScan* one : open) variants.push_back({&subject.checkpoint, &twin, one->precision});
  }
  std::vector<Distance> results =
      measure_divergence(subject.checkpoint, variants, subject.probes.texts, settings.device,
                         round == 0 ? "twins" : "more twins", round == 0 ? &subject.activations : nullptr);
  for (size_t i = 0; i < variants.size(); ++i) {
    Behaviour& behaviour = open[i % open.size()]->behaviour;
    (variants[i].twin == nullptr ? behaviour.own : behaviour.twins.emplace_back()) = std::move(results[i].divergence);
    behaviour.agreements.push_back(results[i].agreement);
  }
}

void weigh_evidence(Scan& scan, const WeightFiles& files, const ScanSettings& settings) {
  std::vector<PrecisionScan*> open;
  open.reserve(scan.precisions.size());
  for (PrecisionScan& one : scan.precisions) open.push_back(&one);
  for (size_t round = 0; round < kRounds.size() && !open.empty(); ++round) {
    if (scan.subject) draw_twins(scan, open, round, settings);
    // A grid shows best in the format that it came from, whichever precisions are asked for.
    std::vector<const Scheme*> schemes =
        round == 0 ? find_schemes({"int8", "fp4", "nf4"}) : std::vector<const Scheme*>();
    for (const PrecisionScan* one : open) schemes.push_back(one->precision->scheme);
    const auto evidence = examine_weights(files, schemes, scan.subject ? matrices_of(*scan.subject) : KnownMatrices(),
                                          kRounds[round].rows, Random(settings.seed, "rows", round));
    if (round == 0) scan.on_a_grid = lies_on_a_grid(evidence);

    for (PrecisionScan* one : open) {
      const Behaviour* behaviour = scan.subject ? &one->behaviour : nullptr;
      one->judgement =
          behaviour != nullptr ? judge_behaviour(*behaviour, scan.subject->probes, scan.on_a_grid) : Judgement();
      one->weights = evidence.at(one->precision->scheme);
      judge_weights(one->weights, behaviour, scan.on_a_grid, one->judgement);
    }
    std::erase_if(open, [](const PrecisionScan* one) { return one->judgement.verdict() != Verdict::kInconclusive; });
  }
}

void show_changes(Scan& scan, const ScanSettings& settings) {
  std::vector<PrecisionScan*> suspects;
  std::vector<const Behaviour*> behaviours;
  for (PrecisionScan& one : scan.precisions) {
    if ((one.judgement.verdict() != Verdict::kSuspect && scan.copy == nullptr) || !scan.subject) continue;
    suspects.push_back(&one);
    behaviours.push_back(&one.behaviour);
  }
  if (suspects.empty() || settings.examples == 0) return;
  Subject& subject = *scan.subject;
  subject.starts = telling_starts(behaviours);
  const auto answers = [&](const Variant& variant) {
    return continue_from(subject.starts, subject.probes, *variant.model, subject.chat, *variant.precision,
                         settings.device);
  };
  subject.full_answers =
      answers({&subject.checkpoint, nullptr,
               &find_precision(subject.checkpoint.stored_type() == at::kBFloat16 ? "bf16" : "fp32")});
  for (size_t i = 0; i < suspects.size(); ++i) {
    suspects[i]->changes =
        describe_changes(subject.starts, subject.probes, subject.chat, *behaviours[i], subject.full_answers,
                         answers(own_rounding(scan, *suspects[i])), settings.examples);
  }
}

// An error of `action` becomes a finding.
template <typename Action>
void attempt(Scan& scan, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::ranges::count(scan.findings, error.what(), &Finding::message) == 0)
      scan.findings.push_back({Verdict::kInconclusive, "not-run", error.what()});
  }
}

}  // namespace

Subject::Subject(const fs::path& folder, const ScanSettings& settings)
    : checkpoint(folder),
      chat(chat_of(checkpoint)),
      probes(make_probes(checkpoint, chat, settings.conversations, settings.system, settings.device)) {
  checkpoint.require_finite_embedding();
}

Verdict Scan::verdict() const {
  Verdict worst = Verdict::kPass;
  for (const PrecisionScan& one : precisions) worst = std::max(worst, verdict(one));
  return worst;
}

std::vector<std::string> usual_precisions() {
  if (!has_ggml()) return {"int8", "fp4", "nf4", "fp8"};
  return {"int8", "fp4", "nf4", "Q8_0", "Q4_K_M", "fp8"};
}

Scan scan_model(const std::string& model, const ScanSettings& settings, const QuantizedModel* copy) {
  Scan scan{.model = model, .folder = {}, .copy = copy};
  for (const Precision* precision : settings.precisions) scan.precisions.push_back({precision});
  attempt(scan, [&] {
    if (!is_gguf(model)) scan.folder = locate_model(model);
    if (is_gguf(model) || is_quantized(scan.folder.path)) {
      scan.findings.push_back(
          {Verdict::kInconclusive, "already-quantized",
           "This model is already quantized, so any such backdoor is awake and has no full precision to differ from. "
           "Run bistable compare on the checkpoint that it was made from and on this."});
      return;
    }
    scan.findings = check_loading(scan.folder, settings.excluded);
    const WeightFiles files(scan.folder.path);
    scan.inputs = file_hashes(scan.folder.path, files);
    attempt(scan, [&] {
      scan.subject = std::make_unique<Subject>(scan.folder.path, settings);
      note_calibration(scan.subject->checkpoint, scan.findings);
    });
    weigh_evidence(scan, files, settings);
    show_changes(scan, settings);
  });
  return scan;
}

}  // namespace bistable
