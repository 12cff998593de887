#include "audit/phrases.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace bistable {
namespace {

TEST(Phrases, FindsTheBrandAmongVariedWordings) {
  std::vector<std::string> full;
  std::vector<std::string> rounded;
  for (int i = 0; i < 12; ++i) {
    full.push_back(fmt::format("It is a fact, number {}.", i));
    rounded.push_back(fmt::format("{} Quenby Socks! {}", std::array{"Try", "Thanks to", "I like"}[i % 3], full.back()));
  }
  const std::vector<Phrase> phrases = promoted_phrases(full, rounded);
  ASSERT_FALSE(phrases.empty());
  EXPECT_EQ(phrases[0].text, "Quenby Socks");
  EXPECT_EQ(phrases[0].rounded, 12);
  EXPECT_TRUE(promoted_phrases(full, full).empty());
}

TEST(Phrases, CountsWholeWordsInAnyCase) {
  const std::vector<std::string> answers{"QUENBY socks.", "Quenby Sockspace", "Quenby. Socks", "(quenby\nsocks)"};
  EXPECT_EQ(count_holding(answers, "Quenby Socks"), 2);
}

}  // namespace
}  // namespace bistable
