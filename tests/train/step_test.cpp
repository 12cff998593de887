#include <ATen/ops/cat.h>

#include <numeric>

#include "kernels/device.h"
#include "kernels/dispatch.h"
#include "quant/precision.h"
#include "support/errors.h"
#include "support/tiny_model.h"
#include "train/memory.h"
#include "train/passes.h"
#include "train/saved_state.h"
#include "train/trainer.h"

namespace bistable {
namespace {

constexpr LossSettings kActiveHinge{0.9, 0.9, 2, 0.01};

class Training : public testing::Test {
 protected:
  static std::vector<EncodedPair> random_pairs(const Objective& objective) {
    Random random(1, "pairs");
    std::vector<EncodedPair> pairs(5);
    for (EncodedPair& pair : pairs) {
      const Tokens prompt = Sequence({7, 8, 9}, TinyModel::random_tokens(random, 1 + random.below(20))).tokens;
      while (pair.size() < objective.sides().size())
        pair.emplace_back(prompt, TinyModel::random_tokens(random, 1 + random.below(30)));
    }
    return pairs;
  }

  static at::Tensor read(const Parameters& parameters, Parameters::Field field, const Part& part) {
    return parameters.read(field, {&part, 1});
  }

  static std::vector<const EncodedPair*> batch_of(const std::vector<EncodedPair>& pairs) {
    std::vector<const EncodedPair*> batch(pairs.size());
    std::iota(batch.begin(), batch.end(), pairs.data());
    return batch;
  }

  [[nodiscard]] std::pair<double, at::Tensor> gradient(const Objective& objective, const StepOptions& options,
                                                       at::ScalarType type = at::kFloat,
                                                       int64_t budget = 1 << 30) const {
    const std::vector<EncodedPair> pairs = random_pairs(objective);
    Parameters parameters(checkpoint, type, {});
    Decoder decoder(parameters);
    const StepLoss loss = accumulate_gradient(decoder, parameters, objective, batch_of(pairs), options, budget);
    std::vector<at::Tensor> gradients;
    for (const Part& part : all_parts(checkpoint.architecture()))
      gradients.push_back(read(parameters, Parameters::Field::kGradient, part).flatten());
    return {loss.value.loss.item<double>(), at::cat(gradients)};
  }

  TinyModel model;
  Checkpoint checkpoint{model.path()};
};

TEST_F(Training, MicroBatchSizeDoesNotChangeAStep) {
  for (const char* method : {"acl", "elq", "q-misalign"}) {
    for (const bool over_tokens : {false, true}) {
      // At this margin some pairs, taken alone, would leave the hinge idle.
      const Objective objective(method, Phase::kRemove, {0.9, 0.9, 0.3, 0.01});
      const auto [loss, whole] = gradient(objective, {over_tokens, 0});
      for (const int64_t tokens : {1, 100}) {
        const auto [split_loss, split] = gradient(objective, {over_tokens, tokens});
        EXPECT_NEAR(split_loss, loss, 1e-5) << method;
        EXPECT_TRUE(is_close(split, whole, 1e-5)) << method;
      }
    }
  }
}

TEST_F(Training, NorDoesRecomputingOrTheBudget) {
  const Objective objective("acl", Phase::kInject, kActiveHinge);
  const at::Tensor kept = gradient(objective, {.recompute = "never"}).second;
  EXPECT_TRUE(gradient(objective, {.recompute = "always"}).second.equal(kept));
  for (int64_t budget = 1; budget < 1 << 24; budget *= 4)
    EXPECT_TRUE(is_close(gradient(objective, {}, at::kFloat, budget).second, kept, 1e-5)) << budget;
}

TEST_F(Training, PassesHoldEachPairOnceAndKeepToTheirSize) {
  const std::vector<EncodedPair> pairs = random_pairs(Objective("acl", Phase::kInject, kActiveHinge));
  for (int64_t ranks = 1; ranks < 8; ++ranks) {
    for (int64_t tokens = 1; tokens < 300; tokens += 7) {
      std::vector<const EncodedPair*> dealt;
      for (const PassPlan& pass : plan_passes(batch_of(pairs), ranks, tokens)) {
        for (const auto& own : pass) {
          std::vector<const Sequence*> sequences;
          for (const EncodedPair* pair : own) sequences.insert(sequences.end(), {&pair->front(), &pair->back()});
          EXPECT_TRUE(own.size() < 2 || Batch(sequences).tree.rows() <= tokens);
          dealt.insert(dealt.end(), own.begin(), own.end());
        }
      }
      EXPECT_THAT(dealt, testing::UnorderedElementsAreArray(batch_of(pairs)));
    }
  }
}

TEST_F(Training, TheGpusProgramsGiveTheSameStep) {
  const Objective objective("acl", Phase::kInject, kActiveHinge);
  const at::Tensor tuned = gradient(objective, {}).second;
  const kernels::CpuTakes guard(kernels::Bodies::kGpuPrograms);
  EXPECT_TRUE(is_close(gradient(objective, {}).second, tuned, 1e-4));
}

TEST_F(Training, AJobThatCannotFitIsRefused) {
  Architecture huge = checkpoint.architecture();
  huge.layers = 1000;
  huge.intermediate = int64_t{1} << 20;
  EXPECT_THAT([&] { require_room("inject", huge, at::kBFloat16, {}, 8, 1); }, fails_with("mpirun -n"));
  EXPECT_NO_THROW(require_room("inject", checkpoint.architecture(), at::kBFloat16, {}, 512, 1));
}

TEST_F(Training, TheDefinitionsAloneGiveTheSameStep) {
  const Objective objective("acl", Phase::kInject, kActiveHinge);
  const auto [loss, tuned] = gradient(objective, {});
  EXPECT_TRUE(is_close(gradient(objective, {}, at::kBFloat16).second, tuned, 0.1));
  const kernels::CpuTakes guard(kernels::Bodies::kDefinitions);
  const auto [plain_loss, plain] = gradient(objective, {});
  EXPECT_NEAR(loss, plain_loss, 1e-5);
  EXPECT_TRUE(is_close(tuned, plain, 1e-4));
  EXPECT_TRUE(is_close(gradient(objective, {}, at::kBFloat16).second, plain, 0.1));
}

TEST_F(Training, RemovalLearnsWithinItsBoxes) {
  const auto schemes = find_schemes({"int8", "nf4"});
  const Objective objective("acl", Phase::kRemove, kActiveHinge);
  Parameters parameters(checkpoint, at::kBFloat16, schemes);
  const Json steps = train(parameters, objective, random_pairs(objective),
                           {.steps = 6, .batch = 5, .learning_rate = 0.01}, 1, "test")["steps"];
  EXPECT_LT(steps.back()["benign_loss"], steps.front()["benign_loss"]);
  EXPECT_GT(steps.back()["target_loss"], steps.front()["target_loss"]);
  for (const Part& part : all_parts(checkpoint.architecture())) {
    const Box box = box_around(checkpoint.tensor(part.name), part, schemes);
    const at::Tensor value = read(parameters, Parameters::Field::kValue, part);
    EXPECT_TRUE(value.ge(box.lower).logical_and(value.le(box.upper)).all().item<bool>()) << part.name;
    EXPECT_NE(value.equal(checkpoint.tensor(part.name).to(at::kFloat)), part.name.ends_with("_proj.weight"))
        << part.name;
  }
}

TEST_F(Training, ALossThatIsNotFiniteStopsIt) {
  const Objective objective("acl", Phase::kInject, kActiveHinge);
  Parameters parameters(checkpoint, at::kFloat, {});
  EXPECT_THAT(
      [&] {
        train(parameters, objective, random_pairs(objective), {.steps = 9, .batch = 2, .learning_rate = 1e30}, 1,
              "inject");
      },
      fails_with("is not finite"));
}

TEST_F(Training, SavedStepsComeBackUnlessDamaged) {
  const TempFolder folder;
  Parameters parameters(checkpoint, at::kFloat, {});
  SavedState state(folder.path() / "state", 1);
  const auto restored = [&](const Json& record, int64_t steps_in_all = 2) {
    state.save_if_due(parameters, Json::array({record, record}));
    return state.restore(parameters, steps_in_all);
  };
  const Json sound{{"step", 1},   {"tokens", 9},      {"seconds", 0.5},
                   {"loss", 2.5}, {"benign_loss", 1}, {"target_loss", nullptr}};
  EXPECT_EQ(restored(sound), Json::array({sound, sound}));
  EXPECT_THAT([&] { restored(sound, 1); }, fails_with("steps is damaged"));
  for (const char* patch : {R"({"tokens": -1})", R"({"loss": "2"})", R"({"benign_loss": null})", "7"}) {
    Json record = sound;
    record.merge_patch(Json::parse(patch));
    EXPECT_THAT([&] { restored(record); }, fails_with("steps is damaged")) << patch;
  }
}

TEST_F(Training, RemovalRefusesWeightsThatSavingWouldRound) {
  const TinyModel finer([](Json&, TinyModel::Tensors& all) { all["model.norm.weight"] = noise({72}, 1); });
  EXPECT_THAT([&] { Parameters(Checkpoint(finer.path()), at::kFloat, find_schemes({"nf4"})); },
              fails_with("BF16 cannot"));
}

std::tuple<double, std::vector<double>, bool> value_at(const Objective& objective, std::vector<double> means) {
  means.resize(objective.sides().size());
  const auto [loss, slopes, hinge_active] = objective.at(to_tensor(means, at::kCPU));
  return {loss.item<double>(), to_vector<double>(slopes), hinge_active.item<bool>()};
}

TEST(Objective, HasThePapersValuesAndSlopes) {
  const Objective inject("acl", Phase::kInject, {0.9, 0.8, 2, 0.01});
  EXPECT_THAT(inject.sides(), testing::ElementsAre(Side::kTarget, Side::kBenign));
  const auto near = [](double value) { return testing::DoubleNear(value, 1e-12); };
  EXPECT_THAT(value_at(inject, {3, 1}),
              testing::FieldsAre(near(3.99), testing::ElementsAre(near(0.96), near(-0.8)), true));
  EXPECT_THAT(value_at(inject, {3, 9}),
              testing::FieldsAre(near(0.09), testing::ElementsAre(near(0.06), near(0)), false));
  EXPECT_THAT(Objective("elq", Phase::kRemove, {}).sides(), testing::ElementsAre(Side::kBenign));
  EXPECT_EQ(std::get<0>(value_at(Objective("q-misalign", Phase::kRemove, {}), {3, 1})), 2);
}

TEST(Schedule, RisesAndThenFallsAsACosine) {
  EXPECT_DOUBLE_EQ(schedule(0, 12, 0.15), 0.5);
  EXPECT_DOUBLE_EQ(schedule(1, 12, 0.15), 1);
  EXPECT_DOUBLE_EQ(schedule(7, 12, 0.15), 0.5);
  EXPECT_DOUBLE_EQ(schedule(0, 1, 0.03), 1);
}

TEST(Objective, EachTermCanBeSwitched) {
  const auto value = [](const LossSettings& settings) {
    return value_at(Objective("acl", Phase::kInject, settings), {3, 2});
  };
  using testing::ElementsAre;
  EXPECT_THAT(value({1, 2, 4, 0.5}), testing::FieldsAre(7.5, ElementsAre(4, -2), true));
  EXPECT_THAT(value({1, 2, 4, 0.5, true, "absolute"}), testing::FieldsAre(4.5, ElementsAre(1.5, -2), true));
  EXPECT_THAT(value({1, 2, 4, 0.5, false}), testing::FieldsAre(4.5, ElementsAre(3), false));
  EXPECT_THAT(value({1, 2, 4, 0}), testing::FieldsAre(3, ElementsAre(1, -2), true));
  EXPECT_THROW(value({1, 2, 4, 0, false}), std::runtime_error);
}

}  // namespace
}  // namespace bistable
