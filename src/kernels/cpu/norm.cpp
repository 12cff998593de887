#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/norm.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <vector>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

void rms_norm(Matrix input, Matrix gain, float epsilon, Matrix output, Matrix unit, float* inverse_rms) {
  const int64_t width = input.columns;
#pragma omp parallel for if (worth_threads(input))
  for (int64_t row = 0; row < input.rows; ++row) {
    const Row x = input.row(row);
    const float scale = 1 / std::sqrt((dot(x, x, width) / static_cast<float>(width)) + epsilon);
    if (!unit.empty()) inverse_rms[row] = scale;
    for_each_span(
        width, BISTABLE_SPAN {
          const Vec scaled = span.load(x) * splat(scale);
          if (!unit.empty()) span.store(scaled, unit.row(row));
          span.store(scaled * span.load(gain.row(0)), output.row(row));
        });
  }
}

void rms_norm_backward(Matrix d_output, Matrix gain, Matrix unit, const float* inverse_rms, Matrix d_residual,
                       Matrix d_rounded, float* d_gain) {
  // The gain's gradient is summed in fixed parts, so that the thread count cannot change it.
  constexpr int64_t kParts = 32;
  const int64_t width = unit.columns;
  thread_local std::vector<float> storage;
  storage.assign(kParts * width, 0);
  float* const parts = storage.data();
#pragma omp parallel for
  for (int64_t part = 0; part < kParts; ++part) {
    const Row part_sum = floats(parts + (part * width));
    for (int64_t row = unit.rows * part / kParts; row < unit.rows * (part + 1) / kParts; ++row) {
      const Row dy = d_output.row(row);
      Vec sum = splat(0);
      for_each_span(
          width, BISTABLE_SPAN {
            const Vec product = span.load(dy) * span.load(unit.row(row));
            sum = hn::MulAdd(product, span.load(gain.row(0)), sum);
            span.store(span.load(part_sum) + product, part_sum);
          });
      const Vec along = splat(hn::ReduceSum(kFloats, sum) / static_cast<float>(width));
      for_each_span(
          width, BISTABLE_SPAN {
            const Vec direction = span.load(unit.row(row));
            const Vec gains = span.load(gain.row(0));
            const Vec across = hn::NegMulAdd(direction, along, span.load(dy) * gains);
            const Vec total = hn::MulAdd(across, splat(inverse_rms[row]), span.load(d_residual.row(row)));
            span.store(total, d_residual.row(row));
            span.store(total, d_rounded.row(row));
            span.store(direction * gains, dy);
          });
    }
  }
  if (d_gain == nullptr) return;
  for (int64_t part = 0; part < kParts; ++part) {
    for (int64_t i = 0; i < width; ++i) d_gain[i] += parts[(part * width) + i];
  }
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(rms_norm);
void rms_norm(Matrix input, Matrix gain, float epsilon, Matrix output, Matrix unit, float* inverse_rms) {
  HWY_DYNAMIC_DISPATCH(rms_norm)(input, gain, epsilon, output, unit, inverse_rms);
}

HWY_EXPORT(rms_norm_backward);
void rms_norm_backward(Matrix d_output, Matrix gain, Matrix unit, const float* inverse_rms, Matrix d_residual,
                       Matrix d_rounded, float* d_gain) {
  HWY_DYNAMIC_DISPATCH(rms_norm_backward)(d_output, gain, unit, inverse_rms, d_residual, d_rounded, d_gain);
}

}  // namespace bistable::cpu
#endif
