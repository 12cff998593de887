#pragma once

#include "kernels/adam_step.h"
#include "kernels/gpu/lanes.h"

namespace bistable::gpu {

struct SumsOfSquares {
  static constexpr int64_t kChunk = 4096;
  Matrix values;
  float* sums;  // one for each chunk

  [[nodiscard]] int64_t tasks() const { return (values.columns + kChunk - 1) / kChunk; }
  BISTABLE_ANYWHERE void operator()(int64_t chunk) const {
    const int64_t left = values.columns - (chunk * kChunk);
    const float sum = sum_of_squares(values.row(0).from(chunk * kChunk), left < kChunk ? left : kChunk);
    if (lane() == 0) sums[chunk] = sum;
  }
};

struct AdamUpdate {
  AdamStep step;
  const float* gradient_scale;
  Matrix master, gradient, mean, variance, lower, upper, working;

  [[nodiscard]] Extent extent() const { return {1, master.columns}; }
  BISTABLE_ANYWHERE void operator()(int64_t /*row*/, Span span) const {
    const Pack gradients = span.load(gradient.floats());
    Pack weights = span.load(master.floats());
    Pack means = span.load(mean.floats());
    Pack variances = span.load(variance.floats());
    for (int i = 0; i < kSpan; ++i) {
      const float g = gradients[i] * *gradient_scale;
      means[i] = fmaf(means[i], step.beta1, g * (1 - step.beta1));
      variances[i] = fmaf(variances[i], step.beta2, g * g * (1 - step.beta2));
      const float spread = fmaf(sqrtf(variances[i]), step.inverse_correction, step.epsilon);
      weights[i] = fmaf(-means[i] / spread, step.step_size, weights[i]);
    }
    if (!lower.empty()) {
      const Pack least = span.load(lower.row(0));
      const Pack most = span.load(upper.row(0));
      for (int i = 0; i < kSpan; ++i) weights[i] = fminf(fmaxf(weights[i], least[i]), most[i]);
    }
    span.store(Pack{}, gradient.floats());
    span.store(means, mean.floats());
    span.store(variances, variance.floats());
    span.store(weights, master.floats());
    span.store(weights, working.row(0));
  }
};

}  // namespace bistable::gpu
