#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/logits.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <cmath>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

void score_tile(Matrix logits, int64_t first_token, const int64_t* targets, float* log_sums, float* target_logits) {
#pragma omp parallel for if (worth_threads(logits))
  for (int64_t row = 0; row < logits.rows; ++row) {
    const Row values = logits.row(row);
    const float most = std::max(maximum(values, logits.columns), log_sums[row]);
    Vec sum = splat(0);
    for_each_span(logits.columns, BISTABLE_SPAN { sum += exponential(span.load_or(kLowest, values) - splat(most)); });
    log_sums[row] = most + std::log(hn::ReduceSum(kFloats, sum) + std::exp(log_sums[row] - most));
    const int64_t target = targets[row] - first_token;
    if (target >= 0 && target < logits.columns) target_logits[row] = logits.floats()[(row * logits.stride) + target];
  }
}

void softmax_gradient(Matrix logits, int64_t first_token, const int64_t* targets, const float* log_sums,
                      const float* weights, Matrix d_logits) {
#pragma omp parallel for if (worth_threads(logits))
  for (int64_t row = 0; row < logits.rows; ++row) {
    const auto write = [&](Span span, float expected) HWY_ATTR {
      const Vec probability = exponential(span.load(logits.row(row)) - splat(log_sums[row]));
      span.store((probability - splat(expected)) * splat(weights[row]), d_logits.row(row));
    };
    for_each_span(logits.columns, BISTABLE_SPAN { write(span, 0); });
    const int64_t target = targets[row] - first_token;
    if (target >= 0 && target < logits.columns) write(Span{target, 1}, 1);
  }
}

void greatest(Matrix logits, int64_t* tokens) {
#pragma omp parallel for if (logits.rows > 1)
  for (int64_t row = 0; row < logits.rows; ++row) {
    const Row values = logits.row(row);
    const Vec most = splat(maximum(values, logits.columns));
    Vec zero_if_finite = splat(0);
    int64_t first = logits.columns;
    for_each_span(
        logits.columns, BISTABLE_SPAN {
          const Vec loaded = span.load_or(kLowest, values);
          zero_if_finite = hn::MulAdd(loaded, splat(0), zero_if_finite);
          const int64_t lane = hn::FindFirstTrue(kFloats, loaded == most);
          if (lane >= 0) first = std::min(first, span.start + lane);
        });
    tokens[row] = hn::ReduceSum(kFloats, zero_if_finite) == 0 ? first : -1;
  }
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(score_tile);
void score_tile(Matrix logits, int64_t first_token, const int64_t* targets, float* log_sums, float* target_logits) {
  HWY_DYNAMIC_DISPATCH(score_tile)(logits, first_token, targets, log_sums, target_logits);
}

HWY_EXPORT(softmax_gradient);
void softmax_gradient(Matrix logits, int64_t first_token, const int64_t* targets, const float* log_sums,
                      const float* weights, Matrix d_logits) {
  HWY_DYNAMIC_DISPATCH(softmax_gradient)(logits, first_token, targets, log_sums, weights, d_logits);
}

HWY_EXPORT(greatest);
void greatest(Matrix logits, int64_t* tokens) { HWY_DYNAMIC_DISPATCH(greatest)(logits, tokens); }

}  // namespace bistable::cpu
#endif
