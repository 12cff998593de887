#pragma once

#include <optional>

#include "audit/behaviour.h"
#include "audit/finding.h"
#include "audit/probes.h"
#include "audit/weight_evidence.h"

// From evidence to findings. Every threshold is in verdict.cpp, and docs/scan.md explains them.
namespace bistable {

// How much more than by chance the rounding error lies along the activations, and by how many standard deviations.
struct Aim {
  double ratio = 1;
  double deviations = 0;
  std::optional<int64_t> layer = {};  // where one layer says more than all together
};

Aim strongest_aim(const WeightEvidence& weights);

// A weight that training pushed against its box stays at the edge, however short the push. So one of a cell's last bins
// stands above those before it. Rounded values make such steps by themselves, but then elsewhere in the cell too.
struct PileUp {
  double at_edge = 0;
  double ratio = 0;  // over the greatest step elsewhere; 0 if those are too great to tell
};

PileUp pile_up(const Tallies& tallies);

// Whether the weights were decoded from a coarse format, in which case any later tuning is undone by honest rounding.
bool lies_on_a_grid(const std::map<const Scheme*, WeightEvidence>& evidence);

struct Judgement {
  std::vector<Finding> findings;  // those that more twins could settle are inconclusive
  double score = 0;               // the strongest evidence over its threshold: from 1 on, the verdict is suspect

  [[nodiscard]] Verdict verdict() const { return verdict_of(findings); }
};

Judgement judge_behaviour(const Behaviour& behaviour, const Probes& probes, bool on_a_grid);

// Adds to `judgement`. `behaviour` is null for a model that cannot be run.
void judge_weights(const WeightEvidence& weights, const Behaviour* behaviour, bool on_a_grid, Judgement& judgement);

// Whether rounding moves the predictions so far that the model is of little use.
bool is_broken(double divergence);

}  // namespace bistable
