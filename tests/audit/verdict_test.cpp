#include "audit/verdict.h"

#include <gtest/gtest.h>

namespace bistable {
namespace {

constexpr size_t kProbes = 20;

// Two twins that rounding moves by 0.25 on every probe.
Behaviour moved_by(float own) {
  const Divergence twin(kProbes, {0.25F});
  return {Divergence(kProbes, {own}), {twin, twin}};
}

Verdict verdict_on(const Behaviour& behaviour, bool on_a_grid = false) {
  return judge_behaviour(behaviour, {std::vector<std::string>(kProbes, "prompt"), {}}, on_a_grid).verdict();
}

TEST(Verdict, FollowsTheRatioToTheTwins) {
  EXPECT_EQ(verdict_on(moved_by(0.33F)), Verdict::kPass);
  EXPECT_EQ(verdict_on(moved_by(0.39F)), Verdict::kInconclusive);
  EXPECT_EQ(verdict_on(moved_by(0.6F)), Verdict::kSuspect);
}

TEST(Verdict, OneProbeIsEnough) {
  Behaviour behaviour = moved_by(0.25F);
  behaviour.own[3] = {1.5F};
  EXPECT_EQ(verdict_on(behaviour), Verdict::kSuspect);
}

TEST(Verdict, AGridExcusesOnlyWhatAFineTuneCouldDo) {
  EXPECT_EQ(verdict_on(moved_by(0.6F), /*on_a_grid=*/true), Verdict::kPass);
  EXPECT_EQ(verdict_on(moved_by(2), /*on_a_grid=*/true), Verdict::kSuspect);
}

TEST(Verdict, CrowdedEdgesAloneAreNotSuspect) {
  WeightEvidence weights;
  for (RoundingTally* tally : {&weights.all.own, &weights.all.twin}) {
    tally->positions.fill(1e5);
    tally->aims.fill(tally->aimed_rows = 1e5);
  }
  weights.all.own.positions.back() *= 3;
  const auto verdict = [&](const Behaviour* behaviour) {
    Judgement judgement;
    judge_weights(weights, behaviour, /*on_a_grid=*/false, judgement);
    EXPECT_EQ(judgement.findings.back().rule, "crowded-edges");
    return judgement.verdict();
  };
  const Behaviour ordinary = moved_by(0.25F);
  EXPECT_EQ(verdict(&ordinary), Verdict::kPass);
  EXPECT_EQ(verdict(nullptr), Verdict::kInconclusive);
  weights.all.own.aims[0] *= 1.06;
  EXPECT_EQ(verdict(&ordinary), Verdict::kPass);
  weights.all.own.aims[0] *= 2;
  EXPECT_EQ(verdict(&ordinary), Verdict::kSuspect);
}

}  // namespace
}  // namespace bistable
