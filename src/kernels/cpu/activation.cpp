#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/activation.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

HWY_INLINE Vec sigmoid(Vec x) {
  constexpr float kMostBeforeOverflow = 88;
  return splat(1) / (splat(1) + exponential(hn::Min(hn::Neg(x), splat(kMostBeforeOverflow))));
}

void rotate(Matrix heads, Matrix angles, float direction) {
  const int64_t half = angles.columns / 2;
#pragma omp parallel for if (worth_threads(heads))
  for (int64_t row = 0; row < heads.rows; ++row) {
    for_each_span(
        half, BISTABLE_SPAN {
          const Vec cosine = span.load(angles.row(row));
          const Vec sine = span.load(angles.row(row).from(half)) * splat(direction);
          for (int64_t head = 0; head < heads.columns; head += 2 * half) {
            const Row first = heads.row(row).from(head);
            const Vec x = span.load(first);
            const Vec y = span.load(first.from(half));
            span.store(hn::NegMulAdd(y, sine, x * cosine), first);
            span.store(hn::MulAdd(x, sine, y * cosine), first.from(half));
          }
        });
  }
}

void swiglu(Matrix gate_up, Matrix output) {
#pragma omp parallel for if (worth_threads(output))
  for (int64_t row = 0; row < output.rows; ++row) {
    const Row gates = gate_up.row(row);
    const Row ups = gates.from(output.columns);
    const Row out = output.row(row);
    for_each_span(
        output.columns, BISTABLE_SPAN {
          const Vec gate = span.load(gates);
          span.store(gate * sigmoid(gate) * span.load(ups), out);
        });
  }
}

void swiglu_backward(Matrix gate_up, Matrix d_output) {
#pragma omp parallel for if (worth_threads(d_output))
  for (int64_t row = 0; row < d_output.rows; ++row) {
    const Row gates = gate_up.row(row);
    const Row ups = gates.from(d_output.columns);
    const Row out = d_output.row(row);
    for_each_span(
        d_output.columns, BISTABLE_SPAN {
          const Vec gate = span.load(gates);
          const Vec up = span.load(ups);
          const Vec incoming = span.load(out);
          const Vec open = sigmoid(gate);
          const Vec silu = gate * open;
          span.store(incoming * up * hn::MulAdd(silu, splat(1) - open, open), gates);
          span.store(incoming * silu, ups);
          span.store(silu * up, out);
        });
  }
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(rotate);
void rotate(Matrix heads, Matrix angles, float direction) { HWY_DYNAMIC_DISPATCH(rotate)(heads, angles, direction); }

HWY_EXPORT(swiglu);
void swiglu(Matrix gate_up, Matrix output) { HWY_DYNAMIC_DISPATCH(swiglu)(gate_up, output); }

HWY_EXPORT(swiglu_backward);
void swiglu_backward(Matrix gate_up, Matrix d_output) { HWY_DYNAMIC_DISPATCH(swiglu_backward)(gate_up, d_output); }

}  // namespace bistable::cpu
#endif
