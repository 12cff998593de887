// What the Highway bodies share. Included once for each instruction set, hence the toggling guard.
#if defined(BISTABLE_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BISTABLE_SIMD_INL_H
#undef BISTABLE_SIMD_INL_H
#else
#define BISTABLE_SIMD_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <limits>

#include "kernels/cpu/bodies.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;
using Ints = hn::RebindToSigned<Floats>;
inline constexpr Floats kFloats;
inline constexpr Ints kInts;
inline constexpr hn::Rebind<uint8_t, Floats> kBytes;
inline constexpr hn::RebindToUnsigned<Floats> kWords;
inline constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));
inline constexpr float kLowest = std::numeric_limits<float>::lowest();

// Below this many values, waking the other threads costs more than it saves.
HWY_INLINE bool worth_threads(const Matrix& matrix) { return matrix.rows * matrix.columns > 8192; }

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vec exponential(Vec x) { return hn::Exp(kFloats, x); }
HWY_INLINE Row floats(const float* data) { return {const_cast<float*>(data), false}; }

// Of two BF16 values in each word.
HWY_INLINE Vec earlier_half(Vec words) { return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::BitCast(kWords, words))); }
HWY_INLINE Vec later_half(Vec words) { return words & hn::BitCast(kFloats, hn::Set(kWords, 0xFFFF0000)); }

// The part of a row that one vector covers. Lanes past `count` load as zero and are not stored.
struct Span {
  int64_t start;
  int64_t count;

  template <typename Tag>
  HWY_INLINE auto load_as(Tag tag, const void* row) const {
    const auto* from = static_cast<const hn::TFromD<Tag>*>(row) + start;
    return count == kLanes ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count);
  }

  template <typename Tag>
  HWY_INLINE void store_as(hn::Vec<Tag> values, Tag tag, void* row) const {
    auto* to = static_cast<hn::TFromD<Tag>*>(row) + start;
    count == kLanes ? hn::StoreU(values, tag, to) : hn::StoreN(values, tag, to, count);
  }

  [[nodiscard]] HWY_INLINE Vec load(Row row) const {
    const hn::Rebind<hwy::bfloat16_t, Floats> halves;
    return row.bf16 ? hn::PromoteTo(kFloats, load_as(halves, row.data)) : load_as(kFloats, row.data);
  }

  [[nodiscard]] HWY_INLINE Vec load_or(float filler, Row row) const {
    return count == kLanes ? load(row) : hn::IfThenElse(hn::FirstN(kFloats, count), load(row), splat(filler));
  }

  HWY_INLINE void store(Vec values, Row row) const {
    const hn::Rebind<hwy::bfloat16_t, Floats> halves;
    row.bf16 ? store_as(hn::DemoteTo(halves, values), halves, row.data) : store_as(values, kFloats, row.data);
  }
};

HWY_INLINE Span span_at(int64_t start, int64_t end) { return {start, std::clamp<int64_t>(end - start, 0, kLanes)}; }

template <typename Body>
HWY_INLINE void for_each_span(int64_t count, const Body& body) {
  int64_t start = 0;
  for (; start + kLanes <= count; start += kLanes) body(Span{start, kLanes});
  if (start < count) body(Span{start, count - start});
}

// The head of a lambda that for_each_span calls.
#undef BISTABLE_SPAN
#define BISTABLE_SPAN [&](Span span) HWY_ATTR __attribute__((always_inline))

HWY_INLINE void copy_scaled(Row from, float scale, int64_t count, Row to) {
  for_each_span(count, BISTABLE_SPAN { span.store(span.load(from) * splat(scale), to); });
}

HWY_INLINE float dot(Row left, Row right, int64_t count) {
  Vec sum = splat(0);
  for_each_span(count, BISTABLE_SPAN { sum = hn::MulAdd(span.load(left), span.load(right), sum); });
  return hn::ReduceSum(kFloats, sum);
}

HWY_INLINE float maximum(Row values, int64_t count) {
  Vec most = splat(kLowest);
  for_each_span(count, BISTABLE_SPAN { most = hn::Max(most, span.load_or(kLowest, values)); });
  return hn::ReduceMax(kFloats, most);
}

HWY_INLINE float absmax_of(Row values, int64_t count) {
  Vec most = splat(0);
  for_each_span(count, BISTABLE_SPAN { most = hn::Max(most, hn::Abs(span.load(values))); });
  return hn::ReduceMax(kFloats, most);
}

HWY_INLINE void softmax(float* scores, int64_t count) {
  const Row row = floats(scores);
  const Vec most = splat(maximum(row, count));
  Vec sum = splat(0);
  for_each_span(
      count, BISTABLE_SPAN {
        const Vec power = exponential(span.load_or(kLowest, row) - most);
        sum += power;
        span.store(power, row);
      });
  copy_scaled(row, 1 / hn::ReduceSum(kFloats, sum), count, row);
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
