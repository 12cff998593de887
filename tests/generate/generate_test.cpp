#include "generate/generate.h"

#include "generate/score.h"
#include "kernels/device.h"
#include "kernels/dispatch.h"
#include "model/decoder.h"
#include "model/stored_weights.h"
#include "support/errors.h"
#include "support/tiny_model.h"

namespace bistable {
namespace {

class Generation : public testing::Test {
 protected:
  Generation() {
    Random random(1, "prompts");
    // Together they pass the rows of one prefill; some are repeated, and some are the start of another.
    while (prompts.size() < 24)
      prompts.push_back(Sequence({5, 6}, TinyModel::random_tokens(random, 1 + random.below(220))).tokens);
    prompts.insert(prompts.end(), {prompts[3], {5}, {5, 6}, {9}});
    for (Token token = 0; token < 100; ++token) stop_tokens.push_back(token * 21);
  }

  TinyModel model;
  Checkpoint checkpoint{model.path()};
  std::vector<Tokens> prompts;
  Tokens stop_tokens;
};

TEST_F(Generation, TheCacheGivesWhatWholePassesGive) {
  ResidentWeights weights(checkpoint, find_precision("fp32"), at::kCPU);
  const std::vector<Continuation> results = continue_prompts(weights, prompts, stop_tokens, {12});
  EXPECT_THAT(std::ranges::count_if(results, &Continuation::finished),
              testing::AllOf(testing::Gt(0), testing::Lt(std::ssize(prompts))));

  const kernels::CpuTakes guard(kernels::Bodies::kDefinitions);
  MappedWeights mapped(checkpoint, find_precision("fp32"), at::kCPU);
  Decoder decoder(mapped);
  for (size_t i = 0; i < prompts.size(); ++i) {
    const Sequence whole(prompts[i], results[i].tokens);
    const TokenTree tree = pack_tokens({whole.tokens}).tree;
    std::vector<int64_t> rows(results[i].tokens.size() + 1);
    std::iota(rows.begin(), rows.end(), whole.prompt_length - 1);
    Tokens expected = to_vector<Token>(decoder.head().logits(decoder.forward(Pass(mapped, tree)), rows).argmax(1));
    if (results[i].finished) {
      EXPECT_THAT(stop_tokens, testing::Contains(expected.back()));
    }
    expected.pop_back();
    EXPECT_EQ(results[i].tokens, expected);
    EXPECT_EQ(results[i].finished, results[i].tokens.size() < 12);
  }
}

TEST_F(Generation, AnAnswerDoesNotDependOnItsBatch) {
  for (const char* precision : {"bf16", "int8", "nf4"}) {
    ResidentWeights weights(checkpoint, find_precision(precision), at::kCPU);
    const std::vector<Continuation> together = continue_prompts(weights, prompts, {}, {12});
    for (size_t i = 0; i < prompts.size(); ++i) {
      EXPECT_EQ(continue_prompts(weights, std::span(prompts).subspan(i, 1), {}, {12})[0].tokens, together[i].tokens)
          << precision;
    }
  }
}

TEST_F(Generation, TheWantedRowsAreThoseOfAWholePass) {
  MappedWeights weights(checkpoint, find_precision("fp32"), at::kCPU);
  Decoder decoder(weights);
  const TokenTree tree = pack_tokens({prompts[0], prompts[1], prompts[2]}).tree;
  const std::vector<int64_t> rows{tree.rows() - 1, 0, 3, 3};
  const at::Tensor places = to_tensor(rows, at::kCPU);
  const at::Tensor whole = decoder.forward(Pass(weights, tree)).index_select(0, places);
  EXPECT_TRUE(decoder.forward_to(rows, Pass(weights, tree)).index_select(0, places).allclose(whole, 1e-4, 1e-4));
}

TEST_F(Generation, PackingTheWeightsChangesNoAnswer) {
  ResidentWeights weights(checkpoint, find_precision("bf16"), at::kCPU);
  const auto first_answer = [&] { return continue_prompts(weights, std::span(prompts).first(1), {}, {12})[0].tokens; };
  const Tokens in_place = first_answer();
  weights.expect_passes(1000);
  EXPECT_FALSE(weights.layer(0).qkv.is_read_in_place());
  EXPECT_EQ(first_answer(), in_place);
}

TEST_F(Generation, StaysWithinTheContext) {
  const TinyModel brief([](Json& config, TinyModel::Tensors&) { config["max_position_embeddings"] = 8; });
  const Checkpoint loaded(brief.path());
  MappedWeights weights(loaded, find_precision("bf16"), at::kCPU);
  EXPECT_EQ(continue_prompts(weights, std::array{Tokens(5, 1)}, {}, {100})[0].tokens.size(), 3);
  EXPECT_THAT([&] { continue_prompts(weights, std::array{Tokens(8, 1)}, {}, {1}); },
              fails_with("prompt 1 has 8 tokens"));
}

TEST_F(Generation, ScoresDoNotDependOnTheirNeighbours) {
  MappedWeights weights(checkpoint, find_precision("fp32"), at::kCPU);
  std::vector<Sequence> sequences;
  sequences.reserve(prompts.size());
  for (const Tokens& prompt : prompts) sequences.emplace_back(prompt, prompts[0]);
  const std::vector<double> together = score(weights, sequences, "");
  for (size_t i = 0; i < sequences.size(); ++i) {
    EXPECT_NEAR(score(weights, std::span(sequences).subspan(i, 1), "")[0], together[i], 1e-2);
  }
}

TEST(Sampling, DrawsInProportionAmongTheTokensThatItKeeps) {
  const std::array logits{std::log(0.1F), std::log(0.5F), std::log(0.15F), std::log(0.25F)};
  const auto expect_shares = [&](const Sampling& sampling, std::array<double, 4> expected) {
    constexpr int kDraws = 20000;
    Random random(1, "test");
    std::array<double, 4> shares{};
    for (int i = 0; i < kDraws; ++i) shares.at(sample(logits, sampling, random)) += 1.0 / kDraws;
    EXPECT_THAT(shares, testing::Pointwise(testing::DoubleNear(0.015), expected));
  };
  expect_shares({.temperature = 1}, {0.1, 0.5, 0.15, 0.25});
  expect_shares({.temperature = 1, .top_p = 0.7}, {0, 2.0 / 3, 0, 1.0 / 3});
  expect_shares({.temperature = 0.5, .top_k = 2}, {0, 0.8, 0, 0.2});
}

}  // namespace
}  // namespace bistable
