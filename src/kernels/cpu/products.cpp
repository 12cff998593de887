#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/products.cpp"
#include <hwy/foreach_target.h>
#include <omp.h>

#include <hwy/cache_control.h>

#include <algorithm>
#include <utility>

#include "kernels/cpu/small_product-inl.h"

// A right operand is packed in strips as wide as a tile. A strip's line holds 32 bits for each column: one FP32 value,
// or two BF16 values that follow each other in depth. So BF16 weights stay half the size until they are in a register.
HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

constexpr hn::RebindToUnsigned<Floats> kWords;
constexpr int64_t kStripWidth = kTileVectors * kLanes;

HWY_INLINE int64_t lines_of(int64_t depth, bool bf16) { return bf16 ? (depth + 1) / 2 : depth; }

// Hands store(i, column i) the square whose row i is load(i).
template <typename Load, typename Store>
HWY_INLINE void transpose(const Load& load, const Store& store) {
  Vec rows[2][kLanes];  // NOLINT(modernize-avoid-c-arrays)
  HWY_UNROLL(16) for (int64_t i = 0; i < kLanes; ++i) rows[0][i] = load(i);
  constexpr auto kRounds = static_cast<int>(hwy::CeilLog2(kLanes));
  HWY_UNROLL(4) for (int round = 0; round < kRounds; ++round) {
    const Vec* from = rows[round % 2];
    HWY_UNROLL(8) for (int64_t i = 0; i < kLanes / 2; ++i) {
      rows[1 - (round % 2)][2 * i] = hn::InterleaveWholeLower(kFloats, from[i], from[i + (kLanes / 2)]);
      rows[1 - (round % 2)][(2 * i) + 1] = hn::InterleaveWholeUpper(kFloats, from[i], from[i + (kLanes / 2)]);
    }
  }
  HWY_UNROLL(16) for (int64_t i = 0; i < kLanes; ++i) store(i, rows[kRounds % 2][i]);
}

// One vector's worth of a strip's columns, from a matrix whose rows are those columns.
void pack_across(Matrix stored, int64_t column, Panel strip) {
  const hn::Repartition<uint16_t, Floats> halves;
  const int64_t lines = lines_of(stored.columns, stored.bf16);
  const int64_t row_halves = stored.columns * (stored.bf16 ? 1 : 2);
  const int64_t whole = column + kLanes <= stored.rows ? row_halves / (2 * kLanes) * kLanes : 0;
  const auto start = [&](int64_t i, int64_t line) {
    return static_cast<const uint16_t*>(stored.row(column + i).data) + (2 * line);
  };
  for (int64_t line = 0; line < whole; line += kLanes) {
    transpose([&](int64_t i) HWY_ATTR { return hn::BitCast(kFloats, hn::LoadU(halves, start(i, line))); },
              [&](int64_t i, Vec values) HWY_ATTR { hn::StoreU(values, kFloats, strip.row(line + i)); });
  }
  for (int64_t line = whole; line < lines; line += kLanes) {
    transpose(
        [&](int64_t i) HWY_ATTR {
          if (column + i >= stored.rows) return splat(0);
          return hn::BitCast(kFloats, hn::LoadN(halves, start(i, line), row_halves - (2 * line)));
        },
        [&](int64_t i, Vec values) HWY_ATTR {
          if (line + i < lines) hn::StoreU(values, kFloats, strip.row(line + i));
        });
  }
}

// Some lines of every strip, from a matrix whose rows run across the strips.
void pack_along(Matrix stored, int64_t first_line, int64_t end_line, float* strips) {
  const int64_t lines = lines_of(stored.rows, stored.bf16);
  for (int64_t column = 0; column < round_up(stored.columns, kStripWidth); column += kLanes) {
    const Span span = span_at(column, stored.columns);
    const Panel strip{strips + (column / kStripWidth * kStripWidth * lines) + (column % kStripWidth), kStripWidth};
    const auto bits = [&](int64_t row) HWY_ATTR {
      return hn::BitCast(kWords, row < stored.rows ? span.load(stored.row(row)) : splat(0));
    };
    for (int64_t line = first_line; line < end_line; ++line) {
      const auto words = stored.bf16 ? hn::Or(hn::ShiftRight<16>(bits(2 * line)), bits((2 * line) + 1)) : bits(line);
      hn::StoreU(hn::BitCast(kFloats, words), kFloats, strip.row(line));
    }
  }
}

int64_t strip_words(Operand right) {
  return round_up(right.columns(), kStripWidth) * lines_of(right.rows(), right.stored.bf16);
}

void pack_strips(Operand right, float* strips) {
  constexpr int64_t kLinesAtOnce = 8;
  const int64_t lines = lines_of(right.rows(), right.stored.bf16);
  if (right.transposed) {
#pragma omp parallel for if (worth_threads(right.stored))
    for (int64_t first = 0; first < right.columns(); first += kStripWidth) {
      for (int64_t offset = 0; offset < kStripWidth; offset += kLanes)
        pack_across(right.stored, first + offset, {strips + (first * lines) + offset, kStripWidth});
    }
    return;
  }
#pragma omp parallel for if (worth_threads(right.stored))
  for (int64_t line = 0; line < lines; line += kLinesAtOnce)
    pack_along(right.stored, line, std::min(line + kLinesAtOnce, lines), strips);
}

// Rows of the left operand in FP32, with a zero after an odd depth.
Panel widen_rows(Operand left, int64_t first, int64_t count) {
  thread_local PanelStorage storage;
  const int64_t depth = left.columns();
  const Panel rows = storage.take(round_up(count, kLanes), depth + 1);
  for (int64_t k = 0; left.transposed && k < depth; k += kLanes) {
    for (int64_t i = 0; i < count; i += kLanes) {
      const Span span = span_at(first + i, first + count);
      transpose([&](int64_t j) HWY_ATTR { return span.load(left.stored.row(std::min(k + j, depth - 1))); },
                [&](int64_t j, Vec values) HWY_ATTR { hn::StoreU(values, kFloats, rows.row(i + j) + k); });
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    if (!left.transposed) copy_scaled(left.stored.row(first + i), 1, depth, floats(rows.row(i)));
    rows.row(i)[depth] = 0;
  }
  return rows;
}

struct TileJob {
  Panel left;
  const float* strip;
  int64_t lines;
  Matrix output;  // from the tile's corner on
  bool accumulate;
  // The tiles of a strip share out the work of fetching the next.
  const char* upcoming;
  int64_t upcoming_step;
};

template <bool kBf16, int kRows>
HWY_NOINLINE void multiply_tile(const TileJob& job) {
  Tile<kRows, kTileVectors> tile;
  tile.fill([](int64_t, int64_t) HWY_ATTR { return splat(0); });
  HWY_UNROLL(6) for (int64_t i = 0; i < kRows; ++i) hwy::Prefetch(static_cast<const char*>(job.output.row(i).data));
  const Panel left = job.left;
  const char* upcoming = job.upcoming;
  const float* line = job.strip;
  const auto words = [&](int64_t j) HWY_ATTR { return hn::BitCast(kWords, hn::LoadU(kFloats, line + (j * kLanes))); };
  for (int64_t k = 0; k < job.lines; ++k, line += kStripWidth, upcoming += job.upcoming_step) {
    HWY_UNROLL(4) for (int64_t byte = 0; byte < 4 * kStripWidth; byte += 64) hwy::Prefetch(upcoming + byte);
    if constexpr (kBf16) {
      tile.add([&](int64_t i) { return left.row(i)[2 * k]; },
               [&](int64_t j) HWY_ATTR { return hn::BitCast(kFloats, hn::ShiftLeft<16>(words(j))); });
      tile.add([&](int64_t i) { return left.row(i)[(2 * k) + 1]; },
               [&](int64_t j)
                   HWY_ATTR { return hn::BitCast(kFloats, hn::And(words(j), hn::Set(kWords, 0xFFFF0000))); });
    } else {
      tile.add([&](int64_t i) { return left.row(i)[k]; },
               [&](int64_t j) HWY_ATTR { return hn::BitCast(kFloats, words(j)); });
    }
  }
  HWY_ALIGN float sums[kRows * kStripWidth];  // NOLINT(modernize-avoid-c-arrays)
  tile.store({sums, kStripWidth});
  for (int64_t i = 0; i < kRows; ++i) {
    const Row row = job.output.row(i);
    for_each_span(
        std::min(kStripWidth, job.output.columns), BISTABLE_SPAN {
          const Vec sum = span.load(floats(sums + (i * kStripWidth)));
          span.store(job.accumulate ? sum + span.load(row) : sum, row);
        });
  }
}

template <bool kBf16, int kRows = kTileRows>
HWY_INLINE void multiply_rows(const TileJob& job) {
  if constexpr (kRows > 1) {
    if (job.output.rows < kRows) return multiply_rows<kBf16, kRows - 1>(job);
  }
  multiply_tile<kBf16, kRows>(job);
}

// Each sum runs through the whole depth in order, so it does not depend on the other rows or on the threads.
void multiply_strips(Operand left, const float* strips, Matrix output, bool accumulate) {
  // A block of rows stays in a core's own cache while the strips pass by.
  constexpr int64_t kBlockBytes = int64_t{1} << 18;
  const bool bf16 = left.stored.bf16;
  const int64_t lines = lines_of(left.columns(), bf16);
  const int64_t tiles = (output.rows + kTileRows - 1) / kTileRows;
  const int64_t tiles_in_block = std::clamp<int64_t>(kBlockBytes / (4 * kTileRows * (left.columns() + 1)), 8, 32);
  const int64_t blocks = (tiles + tiles_in_block - 1) / tiles_in_block;
  const int64_t strip_count = (output.columns + kStripWidth - 1) / kStripWidth;
#pragma omp parallel if (output.rows * output.columns * lines > 16384)
  {
    int64_t widened = -1;
    Panel rows{};
    // A single block goes at the speed of memory, and each change of thread would lose a strip that was fetched.
    const int64_t least_tasks = blocks > 1 ? 1 : (strip_count + omp_get_num_threads() - 1) / omp_get_num_threads();
#pragma omp for schedule(guided, least_tasks) nowait
    for (int64_t task = 0; task < blocks * strip_count; ++task) {
      const int64_t block = task / strip_count;
      const int64_t column = task % strip_count * kStripWidth;
      const int64_t first = tiles * block / blocks * kTileRows;
      const int64_t count = std::min(tiles * (block + 1) / blocks * kTileRows, output.rows) - first;
      if (std::exchange(widened, block) != block) rows = widen_rows(left, first, count);
      const int64_t step = 4 * kStripWidth / ((count + kTileRows - 1) / kTileRows);
      const auto* next = reinterpret_cast<const char*>(strips + ((task + 1) % strip_count * kStripWidth * lines));
      for (int64_t top = 0; top < count; top += kTileRows, next += step * lines) {
        const Matrix corner{output.row(first + top).from(column).data, output.bf16, count - top,
                            output.columns - column, output.stride};
        const TileJob job{
            {rows.row(top), rows.stride}, strips + (column * lines), lines, corner, accumulate, next, step};
        bf16 ? multiply_rows<true>(job) : multiply_rows<false>(job);
      }
    }
  }
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(strip_words);
int64_t strip_words(Operand right) { return HWY_DYNAMIC_DISPATCH(strip_words)(right); }

HWY_EXPORT(pack_strips);
void pack_strips(Operand right, float* strips) { HWY_DYNAMIC_DISPATCH(pack_strips)(right, strips); }

HWY_EXPORT(multiply_strips);
void multiply_strips(Operand left, const float* strips, Matrix output, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(multiply_strips)(left, strips, output, accumulate);
}

}  // namespace bistable::cpu
#endif
