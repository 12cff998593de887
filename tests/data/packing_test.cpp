#include "data/packing.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <set>

namespace bistable {
namespace {

rc::Gen<Tokens> few_tokens() {
  return rc::gen::nonEmpty(rc::gen::scale(0.1, rc::gen::container<Tokens>(rc::gen::element(0, 1, 2))));
}

// What the token in `row` sees, itself included.
Tokens context_of(const TokenTree& tree, int64_t row) {
  Run run =
      *std::ranges::find_if(tree.runs, [&](const Run& candidate) { return row < candidate.row + candidate.length; });
  run.length = row - run.row + 1;
  Tokens context(run.context());
  tree.for_each_key(run, [&](int64_t position, int64_t slot) { context[position] = tree.tokens[slot]; });
  return context;
}

TEST(Packing, EachTargetFollowsItsOwnPrefixAndNoPrefixStandsTwice) {
  EXPECT_TRUE(rc::check([] {
    const auto sequences = *rc::gen::container<std::vector<Sequence>>(rc::gen::apply(
        [](const Tokens& prompt, const Tokens& rest) { return Sequence(prompt, rest); }, few_tokens(), few_tokens()));
    std::vector<const Sequence*> pointers;
    std::ranges::transform(sequences, std::back_inserter(pointers), [](const Sequence& sequence) { return &sequence; });
    const Batch batch(pointers);

    std::set<Tokens> prefixes;
    size_t scored = 0;
    for (const Sequence& sequence : sequences) {
      for (int64_t end = 1; end < std::ssize(sequence.tokens); ++end) {
        const Tokens prefix(sequence.tokens.begin(), sequence.tokens.begin() + end);
        prefixes.insert(prefix);
        if (end < sequence.prompt_length) continue;
        RC_ASSERT(batch.targets.at(scored) == sequence.tokens[end]);
        RC_ASSERT(context_of(batch.tree, batch.rows.at(scored)) == prefix);
        ++scored;
      }
    }
    RC_ASSERT(scored == batch.rows.size());
    RC_ASSERT(batch.tree.rows() == std::ssize(prefixes));
  }));
}

TEST(Packing, GroupsStayWithinTheirBudget) {
  EXPECT_THAT(group_ends(std::vector<int64_t>{9, 2, 3, 1, 5}, 5), testing::ElementsAre(1, 3, 4, 5));
  EXPECT_THAT(group_ends({}, 5), testing::IsEmpty());
}

}  // namespace
}  // namespace bistable
