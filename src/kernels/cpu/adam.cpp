#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/adam.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

constexpr int64_t kChunk = 8192;

double sum_of_squares(Matrix values) {
  // Fixed chunks, added in order, give the same sum on any number of threads.
  std::vector<float> sums(next_multiple(values.columns, kChunk) / kChunk);
#pragma omp parallel for if (worth_threads(values))
  for (int64_t start = 0; start < values.columns; start += kChunk) {
    const Row chunk = values.row(0).from(start);
    sums[start / kChunk] = dot(chunk, chunk, std::min(kChunk, values.columns - start));
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void adam_update(const AdamStep& step, float gradient_scale, Matrix master, Matrix gradient, Matrix mean,
                 Matrix variance, Matrix lower, Matrix upper, Matrix working) {
#pragma omp parallel for if (worth_threads(master)) firstprivate(step)
  for (int64_t start = 0; start < master.columns; start += kChunk) {
    const Row weights = floats(master.floats() + start);
    const Row gradients = floats(gradient.floats() + start);
    const Row means = floats(mean.floats() + start);
    const Row variances = floats(variance.floats() + start);
    for_each_span(
        std::min(kChunk, master.columns - start), BISTABLE_SPAN {
          const Vec g = span.load(gradients) * splat(gradient_scale);
          const Vec m = hn::MulAdd(span.load(means), splat(step.beta1), g * splat(1 - step.beta1));
          const Vec v = hn::MulAdd(span.load(variances), splat(step.beta2), g * g * splat(1 - step.beta2));
          const Vec spread = hn::MulAdd(hn::Sqrt(v), splat(step.inverse_correction), splat(step.epsilon));
          Vec weight = hn::NegMulAdd(m / spread, splat(step.step_size), span.load(weights));
          if (!lower.empty()) {
            weight = hn::Clamp(weight, span.load(lower.row(0).from(start)), span.load(upper.row(0).from(start)));
          }
          span.store(splat(0), gradients);
          span.store(m, means);
          span.store(v, variances);
          span.store(weight, weights);
          span.store(weight, working.row(0).from(start));
        });
  }
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(sum_of_squares);
double sum_of_squares(Matrix values) { return HWY_DYNAMIC_DISPATCH(sum_of_squares)(values); }

HWY_EXPORT(adam_update);
void adam_update(const AdamStep& step, float gradient_scale, Matrix master, Matrix gradient, Matrix mean,
                 Matrix variance, Matrix lower, Matrix upper, Matrix working) {
  HWY_DYNAMIC_DISPATCH(adam_update)(step, gradient_scale, master, gradient, mean, variance, lower, upper, working);
}

}  // namespace bistable::cpu
#endif
