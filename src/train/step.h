#pragma once

#include <span>

#include "model/decoder.h"
#include "train/objective.h"

namespace bistable {

struct StepOptions {
  bool average_over_tokens = false;  // not within each response and then over the pairs
  int64_t micro_batch_tokens = 0;    // 0 keeps the activations within about 1 GB
};

struct StepLoss {
  Objective::Value value;
  std::vector<double> means;  // for each of the objective's sides
  int64_t computed_tokens = 0;
};

// Hands the sink the gradient of the objective over all of `pairs`. It is one loss with one hinge, however many
// passes it takes.
StepLoss accumulate_gradient(Decoder& decoder, GradientSink& sink, const Objective& objective,
                             std::span<const EncodedPair* const> pairs, const StepOptions& options);

}  // namespace bistable
