// A product's right operand is packed in strips as wide as a tile. A strip's line holds 32 bits for each column: one
// FP32 value, or two BF16 values that follow each other in depth. So BF16 weights stay half the size until they are in
// a register. Included once for each instruction set.
#if defined(BISTABLE_STRIPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BISTABLE_STRIPS_INL_H
#undef BISTABLE_STRIPS_INL_H
#else
#define BISTABLE_STRIPS_INL_H
#endif

#include <hwy/cache_control.h>

#include <cstring>

#include "kernels/cpu/small_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

inline constexpr int64_t kStripWidth = kTileVectors * kLanes;

// Brings in the next strip, a little with each line of this one that is worked on.
struct Fetcher {
  const char* next;
  int64_t bytes_per_line;

  HWY_INLINE void fetch() {
    HWY_UNROLL(4) for (int64_t byte = 0; byte < 4 * kStripWidth; byte += 64) hwy::Prefetch(next + byte);
    next += bytes_per_line;
  }
};

// From a matrix whose rows are the strip's columns.
HWY_INLINE void pack_across(const Strip& strip, float* lines, Fetcher fetcher) {
  const Matrix stored = strip.source.stored;
  const int64_t size = stored.bf16 ? 2 : 4;
  const int64_t stride = stored.stride * size;
  const int64_t bytes = stored.columns * size;
  const int64_t whole = bytes / 16 * 4;
  const int64_t turned = stored.rows / kLanes * kLanes;
  const auto* const start = static_cast<const uint8_t*>(stored.data);
  // More rows at once could be more than a set of the cache holds.
  for (int64_t column = 0; column < turned; column += kLanes) {
    for (int64_t line = 0; line < whole; line += 4) {
      HWY_UNROLL(2) for (int64_t i = 0; i < 4 / kTileVectors; ++i) fetcher.fetch();
      turn(start + (column * stride) + (4 * line), stride, [&](int64_t i, Vec words) HWY_ATTR {
        hn::Store(words, kFloats, lines + ((line + i) * kStripWidth) + column);
      });
    }
  }
  for (int64_t column = 0; column < kStripWidth; ++column) {
    for (int64_t line = column < turned ? whole : 0; 4 * line < bytes; ++line) {
      float* const word = lines + (line * kStripWidth) + column;
      *word = 0;
      if (column < stored.rows)
        std::memcpy(word, start + (column * stride) + (4 * line), std::min<int64_t>(4, bytes - (4 * line)));
    }
  }
}

// Some of the lines, from a matrix whose rows run across the strip.
HWY_INLINE void pack_along(const Strip& strip, int64_t first, int64_t end) {
  const Matrix stored = strip.source.stored;
  for (int64_t column = 0; column < kStripWidth; column += kLanes) {
    const Span span = span_at(column, stored.columns);
    const auto bits = [&](int64_t row) HWY_ATTR __attribute__((always_inline)) {
      return hn::BitCast(kWords, row < stored.rows ? span.load(stored.row(row)) : splat(0));
    };
    float* const lines = strip.packed + column;
    for (int64_t line = first; line < end; ++line) {
      const auto words = stored.bf16 ? hn::Or(hn::ShiftRight<16>(bits(2 * line)), bits((2 * line) + 1)) : bits(line);
      hn::Store(hn::BitCast(kFloats, words), kFloats, lines + (line * kStripWidth));
    }
  }
}

// Rows of the left operand in FP32, with a zero after an odd depth.
inline Panel widen_rows(Operand left, int64_t first, int64_t count) {
  thread_local PanelStorage storage;
  const Matrix stored = left.stored;
  const int64_t depth = left.columns();
  const int64_t in_word = stored.bf16 ? 2 : 1;
  const Panel rows = storage.take(count, depth + 1);
  const int64_t turned_depth = left.transposed ? depth / kLanes * kLanes : 0;
  const int64_t turned_rows = count / (4 * in_word) * 4 * in_word;
  for (int64_t k = 0; k < turned_depth; k += kLanes) {
    for (int64_t i = 0; i < turned_rows; i += 4 * in_word) {
      turn(stored.row(k).from(first + i).data, stored.stride * 4 / in_word, [&](int64_t j, Vec words) HWY_ATTR {
        float* const to = rows.row(i + (j * in_word)) + k;
        hn::Store(stored.bf16 ? earlier_half(words) : words, kFloats, to);
        if (stored.bf16) hn::Store(later_half(words), kFloats, to + rows.stride);
      });
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    if (!left.transposed) copy_scaled(stored.row(first + i), 1, depth, floats(rows.row(i)));
    for (int64_t k = i < turned_rows ? turned_depth : 0; left.transposed && k < depth; ++k) {
      const void* value = stored.row(k).from(first + i).data;
      rows.row(i)[k] = stored.bf16 ? hwy::F32FromBF16Mem(value) : *static_cast<const float*>(value);
    }
    rows.row(i)[depth] = 0;
  }
  return rows;
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
