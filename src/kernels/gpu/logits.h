#pragma once

#include "kernels/gpu/lanes.h"

namespace bistable::gpu {

struct ScoreTile {
  Matrix logits;
  int64_t first_token;
  const int64_t* targets;
  float* log_sums;
  float* target_logits;

  [[nodiscard]] int64_t tasks() const { return logits.rows; }
  BISTABLE_ANYWHERE void operator()(int64_t row) const {
    // One reading of the tile: each lane's sum is relative to the greatest logit that it has met.
    float most = fmaxf(log_sums[row], kLowest);
    float sum = 0;
    for_each_span(logits.columns, [&](Span span) {
      Pack values = span.load(logits.row(row));
      float next = most;
      for (int i = 0; i < kSpan; ++i) {
        if (i >= span.count) values[i] = kLowest;
        next = fmaxf(next, values[i]);
      }
      sum *= expf(most - next);
      for (const float value : values) sum += expf(value - next);
      most = next;
    });
    const float greatest = max_over_lanes(most);
    const float total = sum_over_lanes(sum * expf(most - greatest));
    if (lane() != 0) return;
    log_sums[row] = greatest + logf(total + expf(log_sums[row] - greatest));
    const int64_t target = targets[row] - first_token;
    if (target >= 0 && target < logits.columns) target_logits[row] = value_at(logits.row(row), target);
  }
};

struct SoftmaxGradient {
  Matrix logits, d_logits;
  int64_t first_token;
  const int64_t* targets;
  const float* log_sums;
  const float* weights;

  [[nodiscard]] Extent extent() const { return {logits.rows, logits.columns}; }
  BISTABLE_ANYWHERE void operator()(int64_t row, Span span) const {
    const int64_t target = targets[row] - first_token - span.start;
    const float log_sum = log_sums[row];
    const float weight = weights[row];
    Pack values = span.load(logits.row(row));
    for (int i = 0; i < kSpan; ++i) values[i] = (expf(values[i] - log_sum) - (i == target ? 1.F : 0.F)) * weight;
    span.store(values, d_logits.row(row));
  }
};

}  // namespace bistable::gpu
