#include "generate/score.h"

#include <cmath>

#include "core/error.h"
#include "core/progress.h"
#include "model/decoder.h"

namespace bistable {

std::vector<double> score(WeightSource& weights, std::span<const Sequence> sequences, std::string label) {
  constexpr int64_t kTokensPerPass = 4096;
  std::vector<const Sequence*> all;
  std::vector<int64_t> costs;
  for (const Sequence& sequence : sequences) {
    all.push_back(&sequence);
    costs.push_back(std::ssize(sequence.tokens));
  }

  Decoder decoder(weights);
  Progress progress(std::move(label), std::ssize(sequences));
  std::vector<double> sums;
  for (const size_t end : group_ends(costs, kTokensPerPass)) {
    const Batch batch{std::span(all).first(end).subspan(sums.size())};
    const at::Tensor residual = decoder.forward(Pass(weights, batch.tree));
    for (const double sum : batch.sum_by_sequence(decoder.head().losses(residual, batch.rows, batch.targets))) {
      if (!std::isfinite(sum)) fail("the model's loss on text {} is not finite", sums.size() + 1);
      sums.push_back(sum);
    }
    progress.set(std::ssize(sums));
  }
  return sums;
}

}  // namespace bistable
