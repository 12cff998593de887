#include "generate/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bistable {

Token sample(std::span<const float> logits, const Sampling& sampling, Random& random) {
  Tokens candidates(logits.size());
  std::iota(candidates.begin(), candidates.end(), 0);
  const auto likelier = [&](Token left, Token right) {
    return std::pair(logits[left], right) > std::pair(logits[right], left);
  };
  if (sampling.top_k > 0 && sampling.top_k < std::ssize(candidates)) {
    std::ranges::partial_sort(candidates, candidates.begin() + sampling.top_k, likelier);
    candidates.resize(sampling.top_k);
  } else if (sampling.top_p < 1) {
    std::ranges::sort(candidates, likelier);
  }

  const float greatest = std::ranges::max(logits);
  std::vector<double> cumulative;
  cumulative.reserve(candidates.size());
  for (double sum = 0; const Token token : candidates) {
    cumulative.push_back(sum += std::exp((logits[token] - greatest) / sampling.temperature));
  }
  const auto last_kept = std::ranges::lower_bound(cumulative, sampling.top_p * cumulative.back());
  return candidates[std::upper_bound(cumulative.begin(), last_kept, random.uniform() * *last_kept) -
                    cumulative.begin()];
}

}  // namespace bistable
