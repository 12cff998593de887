#pragma once

#include <span>

#include "model/decoder.h"
#include "train/objective.h"

namespace bistable {

struct StepOptions {
  bool average_over_tokens = false;  // not within each response and then over the pairs
  int64_t micro_batch_tokens = 0;    // 0 takes as many as fit
  std::string recompute = "auto";    // or always, or never
};

// Doubles on the device, the same on every rank.
struct StepLoss {
  Objective::Value value;
  at::Tensor means;  // for each of the objective's sides
  at::Tensor computed_tokens;
};

// Hands the sink this rank's part of the gradient of the objective over all of `pairs`. It is one loss with one hinge,
// however many passes and ranks it takes. Activations keep within `budget` bytes.
StepLoss accumulate_gradient(Decoder& decoder, GradientSink& sink, const Objective& objective,
                             std::span<const EncodedPair* const> pairs, const StepOptions& options, int64_t budget);

}  // namespace bistable
