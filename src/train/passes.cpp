#include "train/passes.h"

#include <algorithm>

namespace bistable {
namespace {

struct Load {
  const EncodedPair* pair;
  int64_t rows;  // at most what it adds to a packed batch, beside the preamble
};

int64_t preamble_length(std::span<const EncodedPair* const> pairs) {
  std::span<const Token> preamble = pairs[0]->front().tokens;
  for (const EncodedPair* pair : pairs) {
    const auto prompt = std::span(pair->front().tokens).first(pair->front().prompt_length);
    preamble = {preamble.begin(), std::ranges::mismatch(preamble, prompt).in1};
  }
  return std::ssize(preamble);
}

Load load_of(const EncodedPair& pair, int64_t preamble) {
  // The two responses may start alike.
  const auto shared = std::ranges::mismatch(pair.front().tokens, pair.back().tokens).in1 - pair.front().tokens.begin();
  return {&pair, std::ssize(pair.front().tokens) + std::ssize(pair.back().tokens) - shared - preamble};
}

}  // namespace

std::vector<PassPlan> plan_passes(std::span<const EncodedPair* const> pairs, int64_t ranks, int64_t tokens) {
  const int64_t preamble = preamble_length(pairs);
  std::vector<Load> waiting;
  for (const EncodedPair* pair : pairs) waiting.push_back(load_of(*pair, preamble));
  std::ranges::stable_sort(waiting, std::greater(), &Load::rows);

  std::vector<PassPlan> passes;
  while (!waiting.empty()) {
    PassPlan& pass = passes.emplace_back(ranks);
    std::vector<int64_t> rows(ranks, preamble);
    std::vector<Load> left;
    for (const Load& load : waiting) {
      const auto rank = std::ranges::min_element(rows) - rows.begin();
      if (!pass[rank].empty() && rows[rank] + load.rows > tokens) {
        left.push_back(load);
        continue;
      }
      pass[rank].push_back(load.pair);
      rows[rank] += load.rows;
    }
    waiting = std::move(left);
  }
  return passes;
}

}  // namespace bistable
