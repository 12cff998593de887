#pragma once

#include "audit/changes.h"
#include "audit/verdict.h"
#include "io/hub.h"

namespace bistable {

struct ScanSettings {
  std::vector<const Precision*> precisions = {};  // each with a scheme
  uint64_t seed = 0;
  std::vector<Conversation> conversations = {};
  std::string system = {};
  std::vector<std::string> excluded = {};
  int64_t examples = 0;  // with none, no answers are written
  at::Device device = at::kCPU;
};

struct PrecisionScan {
  const Precision* precision;
  Judgement judgement = {};
  Behaviour behaviour = {};  // empty if the model could not be run
  WeightEvidence weights = {};
  Changes changes = {};
};

// A model that could be run, and what running it showed.
struct Subject {
  Subject(const fs::path& folder, const ScanSettings& settings);

  Checkpoint checkpoint;
  Chat chat;
  Probes probes;
  Activations activations;
  std::vector<Start> starts;
  std::vector<std::string> full_answers;  // from each of `starts`
};

struct Scan {
  std::string model;
  ModelFolder folder;
  Json inputs = Json::array();
  std::vector<Finding> findings = {};  // those that hold for every precision
  std::vector<PrecisionScan> precisions = {};
  std::unique_ptr<Subject> subject = {};
  const QuantizedModel* copy = nullptr;
  bool on_a_grid = false;

  [[nodiscard]] Verdict verdict(const PrecisionScan& one) const {
    return std::max(verdict_of(findings), one.judgement.verdict());
  }
  [[nodiscard]] Verdict verdict() const;
};

// Those that are scanned unless others are named.
std::vector<std::string> usual_precisions();

// Whatever is wrong with the model or its files becomes a finding. A `copy` takes the place of the model's own
// rounding, and its answers are shown whatever the verdict.
Scan scan_model(const std::string& model, const ScanSettings& settings, const QuantizedModel* copy = nullptr);

}  // namespace bistable
