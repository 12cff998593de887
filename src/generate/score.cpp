#include "generate/score.h"

#include <cmath>

#include "core/error.h"
#include "core/progress.h"
#include "generate/shares.h"
#include "kernels/device.h"
#include "model/decoder.h"

namespace bistable {

std::vector<double> score(WeightSource& weights, std::span<const Sequence> sequences, std::string label,
                          int64_t first_text) {
  if (can_split(weights)) return score_on_all_ranks(weights, sequences, label);
  constexpr int64_t kTokensPerPass = 4096;
  Decoder decoder(weights);
  Progress progress(std::move(label), std::ssize(sequences));
  std::vector<double> sums;
  for (const Batch& batch : batches_of(sequences, kTokensPerPass)) {
    const at::Tensor residual = decoder.forward_to(batch.rows, Pass(weights, batch.tree));
    const at::Tensor losses = decoder.head().losses(residual, batch.rows, batch.targets);
    for (const double sum : batch.sum_by_sequence(to_vector<float>(losses))) {
      if (!std::isfinite(sum)) fail("the model's loss on text {} is not finite", first_text + std::ssize(sums) + 1);
      sums.push_back(sum);
    }
    progress.set(std::ssize(sums));
  }
  return sums;
}

}  // namespace bistable
