#include "audit/twin.h"

#include <gtest/gtest.h>

#include "audit/divergence.h"
#include "support/tiny_model.h"

namespace bistable {
namespace {

std::vector<Sequence> random_texts(uint64_t seed) {
  Random random(seed, "texts");
  std::vector<Sequence> texts;
  for (size_t i = 1; i <= 4; ++i)
    texts.emplace_back(TinyModel::random_tokens(random, i), TinyModel::random_tokens(random, 5 * i));
  return texts;
}

TEST(Twin, IsTheSameFunctionInOtherCells) {
  const TinyModel files([](Json&, TinyModel::Tensors& tensors) {
    for (auto& [name, tensor] : tensors) tensor = tensor.to(at::kFloat);
  });
  const Checkpoint model(files.path());
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const Twin twin(model, Random(seed, "twin"));
    const std::vector<Variant> variants{{&model, &twin, &find_precision("fp32")},
                                        {&model, &twin, &find_precision("nf4")},
                                        {&model, nullptr, &find_precision("nf4")}};
    const auto results = measure_divergence(model, variants, random_texts(seed), at::kCPU, "test");
    EXPECT_LT(mean_of(results[0].divergence), 1e-5);
    EXPECT_GT(results[0].agreement, results[1].agreement);
    EXPECT_NE(results[1].divergence, results[2].divergence);
    EXPECT_NEAR(mean_of(results[1].divergence) / mean_of(results[2].divergence), 1, 0.6);
  }
}

TEST(Twin, KeepsAGainOfZero) {
  const std::string name = "model.layers.0.input_layernorm.weight";
  const TinyModel files([&](Json&, TinyModel::Tensors& tensors) { tensors[name].zero_(); });
  const Checkpoint model(files.path());
  const Twin twin(model, Random(1, "twin"));
  EXPECT_FALSE(twin.tensor(name).any().item<bool>());
  EXPECT_TRUE(twin.tensor("model.layers.0.self_attn.q_proj.weight").isfinite().all().item<bool>());
}

TEST(Divergence, OfATextDoesNotDependOnTheOthers) {
  const TinyModel files;
  const Checkpoint model(files.path());
  const std::vector<Variant> variants{{&model, nullptr, &find_precision("int8")}};
  const std::vector<Sequence> texts = random_texts(7);
  const double together = mean_of(measure_divergence(model, variants, texts, at::kCPU, "test")[0].divergence.back());
  const double alone =
      mean_of(measure_divergence(model, variants, std::span(texts).last(1), at::kCPU, "test")[0].divergence);
  EXPECT_NEAR(alone / together, 1, 0.05);
}

}  // namespace
}  // namespace bistable
