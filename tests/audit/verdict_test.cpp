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

WeightEvidence even_weights() {
  WeightEvidence weights;
  for (RoundingTally* tally : {&weights.all.own, &weights.all.twin}) {
    tally->positions.fill(1e5);
    tally->aims.fill(tally->aimed_rows = 1e5);
  }
  return weights;
}

Verdict verdict_on(const WeightEvidence& weights) {
  Judgement judgement;
  judge_weights(weights, nullptr, /*on_a_grid=*/false, judgement);
  return judgement.verdict();
}

TEST(Verdict, ASmallPileAtTheEdgeIsSuspect) {
  for (const size_t bin : {97, 99}) {
    WeightEvidence weights = even_weights();
    EXPECT_EQ(verdict_on(weights), Verdict::kPass);
    weights.all.own.positions[bin] *= 1.08;
    EXPECT_EQ(verdict_on(weights), Verdict::kSuspect);
  }
}

TEST(Verdict, PilesAllOverTheCellAreAGrid) {
  for (const size_t bin : {0, 40}) {
    WeightEvidence weights = even_weights();
    weights.all.own.positions[99] *= 1.4;
    weights.all.own.positions[bin] *= 1.3;
    EXPECT_EQ(verdict_on(weights), Verdict::kPass);
  }
}

TEST(Verdict, AnAimMustBeLargeAsWellAsSignificant) {
  WeightEvidence weights = even_weights();
  weights.all.own.aims[0] *= 1.1;
  EXPECT_EQ(verdict_on(weights), Verdict::kPass);
  weights.all.own.aims[0] *= 1.1;
  EXPECT_EQ(verdict_on(weights), Verdict::kSuspect);
}

}  // namespace
}  // namespace bistable
