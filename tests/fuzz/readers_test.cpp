#include "fuzz/readers.h"

#include <gmock/gmock.h>

namespace bistable::fuzz {
namespace {

TEST(Readers, AcceptTheirSeedsAndSurviveChangesToThem) {
  for (const auto& [name, reader] : readers()) {
    Random random(1, name);
    for (const std::string& seed : reader.seeds()) {
      EXPECT_EQ(refusal_of(reader, seed), "") << name;
      for (int i = 0; i < 40; ++i) {
        std::string changed = seed;
        changed[random.below(seed.size())] = seed[random.below(seed.size())];
        EXPECT_NO_THROW(refusal_of(reader, changed)) << changed;
      }
    }
  }
}

}  // namespace
}  // namespace bistable::fuzz
