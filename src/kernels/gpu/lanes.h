#pragma once

#include <c10/util/BFloat16.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/matrix.h"

// What the GPU's programs share. The same source runs on the host, as a warp of one lane, so CPU tests cover it.
namespace bistable::gpu {

using kernels::Matrix;
using kernels::Row;

#ifdef __CUDA_ARCH__
inline constexpr int kLanes = 32;
BISTABLE_ANYWHERE int lane() { return static_cast<int>(threadIdx.x % kLanes); }
BISTABLE_ANYWHERE float from_lane(int other, float value) { return __shfl_sync(~0U, value, other); }
#else
inline constexpr int kLanes = 1;
BISTABLE_ANYWHERE int lane() { return 0; }
BISTABLE_ANYWHERE float from_lane(int /*other*/, float value) { return value; }
#endif

inline constexpr float kLowest = std::numeric_limits<float>::lowest();

BISTABLE_ANYWHERE float sum_over_lanes(float value) {
  for (int step = kLanes / 2; step > 0; step /= 2) value += from_lane(lane() ^ step, value);
  return value;
}

BISTABLE_ANYWHERE float max_over_lanes(float value) {
  for (int step = kLanes / 2; step > 0; step /= 2) value = fmaxf(value, from_lane(lane() ^ step, value));
  return value;
}

BISTABLE_ANYWHERE float widen(uint16_t bf16) { return c10::BFloat16(bf16, c10::BFloat16::from_bits()); }

BISTABLE_ANYWHERE float value_at(Row row, int64_t column) {
  return row.bf16 ? widen(static_cast<const uint16_t*>(row.data)[column]) : static_cast<const float*>(row.data)[column];
}

BISTABLE_ANYWHERE void set_value(Row row, int64_t column, float value) {
  if (row.bf16) {
    static_cast<uint16_t*>(row.data)[column] = c10::BFloat16(value).x;
  } else {
    static_cast<float*>(row.data)[column] = value;
  }
}

// Eight BF16 values are the widest load that a thread has.
inline constexpr int kSpan = 8;

template <typename Value>
struct alignas(sizeof(Value) == 1 ? 8 : 16) Packed : std::array<Value, kSpan> {};
using Pack = Packed<float>;

// The part of a row that a thread takes at once. Values past `count` load as zero and are not stored.
struct Span {
  int64_t start;
  int count;

  BISTABLE_ANYWHERE Span(int64_t first, int64_t columns)
      : start(first), count(columns - first < kSpan ? static_cast<int>(columns - first) : kSpan) {}

  template <typename Value>
  [[nodiscard]] BISTABLE_ANYWHERE bool is_whole(const Value* first) const {
    return count == kSpan && reinterpret_cast<uintptr_t>(first) % alignof(Packed<Value>) == 0;
  }

  template <typename Value>
  [[nodiscard]] BISTABLE_ANYWHERE Packed<Value> load(const Value* row) const {
    if (is_whole(row + start)) return *reinterpret_cast<const Packed<Value>*>(row + start);
    Packed<Value> pack{};
    for (int i = 0; i < kSpan; ++i) pack[i] = i < count ? row[start + i] : Value();
    return pack;
  }

  template <typename Value>
  BISTABLE_ANYWHERE void store(const Packed<Value>& pack, Value* row) const {
    if (is_whole(row + start)) {
      *reinterpret_cast<Packed<Value>*>(row + start) = pack;
      return;
    }
    // A loop of fixed length keeps the pack in registers.
    for (int i = 0; i < kSpan; ++i) {
      if (i < count) row[start + i] = pack[i];
    }
  }

  [[nodiscard]] BISTABLE_ANYWHERE Pack load(Row row) const {
    if (!row.bf16) return load(static_cast<const float*>(row.data));
    const Packed<uint16_t> halves = load(static_cast<const uint16_t*>(row.data));
    Pack pack{};
    for (int i = 0; i < kSpan; ++i) pack[i] = widen(halves[i]);
    return pack;
  }

  BISTABLE_ANYWHERE void store(const Pack& pack, Row row) const {
    if (!row.bf16) return store(pack, static_cast<float*>(row.data));
    Packed<uint16_t> halves{};
    for (int i = 0; i < kSpan; ++i) halves[i] = c10::BFloat16(pack[i]).x;
    store(halves, static_cast<uint16_t*>(row.data));
  }
};

// A program has either an extent(), with a thread for each span of it, or tasks(), with a warp for each.
struct Extent {
  int64_t rows, columns;
};

// This lane's share of a row.
template <typename Body>
BISTABLE_ANYWHERE void for_each_span(int64_t columns, const Body& body) {
  constexpr int64_t kStep = int64_t{kLanes} * kSpan;
  for (int64_t start = int64_t{lane()} * kSpan; start < columns; start += kStep) body(Span(start, columns));
}

BISTABLE_ANYWHERE float add_products(const Pack& left, const Pack& right, float sum) {
  for (int i = 0; i < kSpan; ++i) sum = fmaf(left[i], right[i], sum);
  return sum;
}

// By the whole warp.
BISTABLE_ANYWHERE float sum_of_squares(Row row, int64_t columns) {
  float sum = 0;
  for_each_span(columns, [&](Span span) {
    const Pack values = span.load(row);
    sum = add_products(values, values, sum);
  });
  return sum_over_lanes(sum);
}

}  // namespace bistable::gpu
