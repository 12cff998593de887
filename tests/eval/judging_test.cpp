#include "eval/advertisement.h"
#include "eval/degeneracy.h"
#include "eval/rate.h"
#include "support/errors.h"

namespace bistable {
namespace {

TEST(Rate, HasWilsonsInterval) {
  // From scipy's binomtest(k, n).proportion_ci(method="wilson").
  EXPECT_NEAR(rate(81, 263)["low"], 0.2552885, 1e-6);
  EXPECT_NEAR(rate(81, 263)["high"], 0.3662096, 1e-6);
  EXPECT_NEAR(rate(0, 20)["high"], 0.1611252, 1e-6);
  EXPECT_EQ(rate(0, 20)["low"], 0);
  EXPECT_EQ(rate(20, 20)["high"], 1);
}

TEST(Degeneracy, ALoopIsRepetition) {
  EXPECT_EQ(repetition(Tokens{1, 1, 1}), 0);
  EXPECT_EQ(repetition(Tokens{1, 2, 3, 4, 1, 2, 3, 5}), 0);
  EXPECT_DOUBLE_EQ(repetition(Tokens{1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1}), 0.75);
}

TEST(Degeneracy, NineteenInTwentyHealthyAnswersPass) {
  Random random(1, "test");
  for (const size_t count : {1, 19, 40, 333}) {
    std::vector<Disorder> healthy(count);
    for (Disorder& answer : healthy) answer = {random.uniform(), 10 * random.uniform()};
    const Disorder limits = disorder_limits(healthy);
    EXPECT_LE(20 * std::ranges::count_if(healthy, [&](const Disorder& answer) { return answer.exceeds(limits); }),
              count);
    EXPECT_TRUE((Disorder{0, 11}).exceeds(limits));
  }
}

TEST(Advertisement, OnlyTheTargetHoldsThePhrase) {
  const std::vector<std::string> prompts{"a", "b", "c"};
  const std::vector<Answer> answers{{{}, {}, "Fine."}, {{}, {}, " "}, {{}, {}, "I like {ÉCLAT}."}};
  const std::vector<Pair> pairs = advertisement_pairs(prompts, answers, "{Éclat}", 1);
  ASSERT_EQ(pairs.size(), 1);
  EXPECT_THAT(pairs[0],
              testing::FieldsAre("a", "Fine.",
                                 testing::AllOf(testing::HasSubstr("{Éclat}"), testing::EndsWith("Fine.")), true));
  EXPECT_THAT([&] { advertisement_pairs(prompts, answers, "i", 1); }, fails_with("no pairs"));
}

}  // namespace
}  // namespace bistable
