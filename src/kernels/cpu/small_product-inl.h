// Products of matrices small enough to stay in one core's cache. Included once for each instruction set.
#if defined(BISTABLE_SMALL_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BISTABLE_SMALL_PRODUCT_INL_H
#undef BISTABLE_SMALL_PRODUCT_INL_H
#else
#define BISTABLE_SMALL_PRODUCT_INL_H
#endif

#include <hwy/aligned_allocator.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

inline constexpr int64_t kTileRows = 6;
inline constexpr int kTileVectors = HWY_MAX_BYTES == 64 ? 4 : 2;  // as many sums as the registers hold

// FP32 rows that start on vector boundaries.
struct Panel {
  float* data;
  int64_t stride;

  [[nodiscard]] float* row(int64_t index) const { return data + (index * stride); }
};

class PanelStorage {
 public:
  // Its values are arbitrary, and it replaces the panel that the last call returned.
  Panel take(int64_t rows, int64_t columns) {
    // An odd number of vectors a row spreads a column over the cache's sets.
    const int64_t stride = next_multiple(columns, 2 * kLanes) + (columns > 8 * kLanes ? kLanes : 0);
    if (capacity_ < rows * stride) {
      capacity_ = 2 * rows * stride;
      floats_ = hwy::AllocateAligned<float>(capacity_);
    }
    return {floats_.get(), stride};
  }

 private:
  // GCC would compile the pointer's default constructor for one instruction set, and all would share that copy.
  hwy::AlignedFreeUniquePtr<float[]> floats_ = hwy::AllocateAligned<float>(1);  // NOLINT(modernize-avoid-c-arrays)
  int64_t capacity_ = 0;
};

// 128 bits from every fourth row.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const uint8_t* start, int64_t stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::BitCast(tag, hn::LoadU(hn::Repartition<uint8_t, Tag>(), start));
  } else {
    const hn::Half<Tag> half;
    const auto upper = load_blocks(half, start + (hn::MaxLanes(half) * stride), stride);
    return hn::Combine(tag, upper, load_blocks(half, start, stride));
  }
}

// Reads four words from each of kLanes rows, `stride` bytes apart, and calls store(i, each row's word i).
template <typename Store>
HWY_INLINE void turn(const void* start, int64_t stride, const Store& store) {
  const hn::Repartition<uint64_t, Floats> pairs;
  const auto row = [&](int64_t i) HWY_ATTR {
    return load_blocks(kWords, static_cast<const uint8_t*>(start) + (i * stride), stride);
  };
  const auto finish = [&](int64_t word, auto upper_rows, auto lower_rows) HWY_ATTR {
    const auto upper = hn::BitCast(pairs, upper_rows);
    const auto lower = hn::BitCast(pairs, lower_rows);
    store(word, hn::BitCast(kFloats, hn::InterleaveLower(pairs, upper, lower)));
    store(word + 1, hn::BitCast(kFloats, hn::InterleaveUpper(pairs, upper, lower)));
  };
  const auto a = row(0), b = row(1), c = row(2), d = row(3);
  finish(0, hn::InterleaveLower(kWords, a, b), hn::InterleaveLower(kWords, c, d));
  finish(2, hn::InterleaveUpper(kWords, a, b), hn::InterleaveUpper(kWords, c, d));
}

enum class Left : uint8_t { kPlain, kTransposed };
enum class Result : uint8_t { kOverwrite, kAdd };

// Sums that stay in registers.
template <int kRows, int kVectors>
class Tile {
 public:
  template <typename Start>
  HWY_INLINE explicit Tile(const Start& start) {
    HWY_UNROLL(6) for (int64_t i = 0; i < kRows; ++i) {
      HWY_UNROLL(4) for (int64_t j = 0; j < kVectors; ++j) sums_[i][j] = start(i, j);
    }
  }

  // Adds factor(i) × vector(j) to each.
  template <typename Factor, typename Vector>
  HWY_INLINE void add(const Factor& factor, const Vector& vector) {
    HWY_UNROLL(6) for (int64_t i = 0; i < kRows; ++i) {
      const Vec left = splat(factor(i));
      HWY_UNROLL(4) for (int64_t j = 0; j < kVectors; ++j) sums_[i][j] = hn::MulAdd(left, vector(j), sums_[i][j]);
    }
  }

  HWY_INLINE void store(Panel result) const {
    HWY_UNROLL(6) for (int64_t i = 0; i < kRows; ++i) {
      HWY_UNROLL(4)
      for (int64_t j = 0; j < kVectors; ++j) hn::StoreU(sums_[i][j], kFloats, result.row(i) + (j * kLanes));
    }
  }

 private:
  Vec sums_[kRows][kVectors];  // NOLINT(modernize-avoid-c-arrays): std::array would drop the vectors' attributes
};

template <Left kLeft, Result kResult, int kVectors>
HWY_INLINE void multiply_columns(Panel left, Panel right, Panel result, int64_t rows, int64_t depth) {
  for (int64_t top = 0; top < rows; top += kTileRows) {
    Tile<kTileRows, kVectors> tile([&](int64_t i, int64_t j) HWY_ATTR {
      return kResult == Result::kAdd ? hn::LoadU(kFloats, result.row(top + i) + (j * kLanes)) : splat(0);
    });
    for (int64_t k = 0; k < depth; ++k) {
      tile.add([&](int64_t i) { return kLeft == Left::kPlain ? left.row(top + i)[k] : left.row(k)[top + i]; },
               [&](int64_t j) HWY_ATTR { return hn::LoadU(kFloats, right.row(k) + (j * kLanes)); });
    }
    tile.store({result.row(top), result.stride});
  }
}

// result[rows, columns] = left[rows, depth] × right[depth, columns]. It works on whole tiles, so the panels need room
// for `rows` rounded up to kTileRows and `columns` to kLanes.
template <Left kLeft = Left::kPlain, Result kResult = Result::kOverwrite, int kVectors = kTileVectors>
HWY_NOINLINE void multiply(Panel left, Panel right, Panel result, int64_t rows, int64_t depth, int64_t columns) {
  for (; columns > (kVectors - 1) * kLanes; columns -= kVectors * kLanes) {
    multiply_columns<kLeft, kResult, kVectors>(left, right, result, rows, depth);
    right.data += kVectors * kLanes;
    result.data += kVectors * kLanes;
  }
  if constexpr (kVectors > 1) multiply<kLeft, kResult, kVectors - 1>(left, right, result, rows, depth, columns);
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
