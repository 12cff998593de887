#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/products.cpp"
#include <hwy/foreach_target.h>
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "kernels/cpu/strips-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

int64_t strip_width() { return kStripWidth; }

const char* memory_of(const Strip& strip) {
  return static_cast<const char*>(strip.packed != nullptr ? strip.packed : strip.source.stored.data);
}

void pack_strips(std::span<const Strip> strips) {
  constexpr int64_t kLinesAtOnce = 8;
  const int64_t count = std::ssize(strips);
  const int64_t lines = strips[0].lines();
  if (strips[0].source.transposed) {
#pragma omp parallel for if (count * lines > 512)
    for (int64_t i = 0; i < count; ++i) {
      const auto* next = static_cast<const char*>(strips[(i + 1) % count].source.stored.data);
      pack_across(strips[i], strips[i].packed, {next, 4 * kStripWidth});
    }
    return;
  }
#pragma omp parallel for if (count * lines > 512)
  for (int64_t line = 0; line < lines; line += kLinesAtOnce) {
    for (const Strip& strip : strips) pack_along(strip, line, std::min(line + kLinesAtOnce, lines));
  }
}

struct TileJob {
  Panel left;
  const float* strip;
  int64_t lines;
  Matrix output;  // from the tile's corner on
  bool accumulate;
  Fetcher fetcher;
};

template <bool kBf16, int kRows>
HWY_NOINLINE void multiply_tile(const TileJob& job) {
  Tile<kRows, kTileVectors> tile([](int64_t, int64_t) HWY_ATTR { return splat(0); });
  HWY_UNROLL(6) for (int64_t i = 0; i < kRows; ++i) hwy::Prefetch(static_cast<const char*>(job.output.row(i).data));
  const Panel left = job.left;
  Fetcher fetcher = job.fetcher;
  const float* line = job.strip;
  const auto words = [&](int64_t j) HWY_ATTR { return hn::Load(kFloats, line + (j * kLanes)); };
  for (int64_t k = 0; k < job.lines; ++k, line += kStripWidth) {
    fetcher.fetch();
    if constexpr (kBf16) {
      tile.add([&](int64_t i) { return left.row(i)[2 * k]; },
               [&](int64_t j) HWY_ATTR { return earlier_half(words(j)); });
      tile.add([&](int64_t i) { return left.row(i)[(2 * k) + 1]; },
               [&](int64_t j) HWY_ATTR { return later_half(words(j)); });
    } else {
      tile.add([&](int64_t i) { return left.row(i)[k]; }, words);
    }
  }
  HWY_ALIGN float sums[kRows * kStripWidth];  // NOLINT(modernize-avoid-c-arrays)
  tile.store({sums, kStripWidth});
  for (int64_t i = 0; i < kRows; ++i) {
    const Row row = job.output.row(i);
    for_each_span(
        job.output.columns, BISTABLE_SPAN {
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

// The tiles, and any packing, share out the work of fetching the next strip.
void multiply_strip(Panel left, const Strip& strip, const Strip& next, Matrix output, bool accumulate) {
  const int64_t lines = strip.lines();
  const int64_t shares = ((output.rows + kTileRows - 1) / kTileRows) + (strip.packed == nullptr ? 1 : 0);
  Fetcher fetcher{memory_of(next), ((4 * kStripWidth) + shares - 1) / shares};
  float* packed = strip.packed;
  if (packed == nullptr) {
    thread_local PanelStorage storage;
    packed = storage.take(1, lines * kStripWidth).data;
    pack_across(strip, packed, fetcher);
    fetcher.next += fetcher.bytes_per_line * lines;
  }
  for (int64_t top = 0; top < output.rows; top += kTileRows, fetcher.next += fetcher.bytes_per_line * lines) {
    const Matrix corner{output.row(top).data, output.bf16, output.rows - top, output.columns, output.stride};
    const TileJob job{{left.row(top), left.stride}, packed, lines, corner, accumulate, fetcher};
    strip.source.stored.bf16 ? multiply_rows<true>(job) : multiply_rows<false>(job);
  }
}

// Threads take shrinking runs of tasks, as under OpenMP's guided schedule. But each knows its next task in time to
// fetch the strip.
class Tasks {
 public:
  Tasks(std::atomic<int64_t>& taken, int64_t count) : taken_(taken), count_(count) { take_more(); }

  [[nodiscard]] bool are_done() const { return next_ >= count_; }
  [[nodiscard]] int64_t next() const { return next_; }
  int64_t pop() {
    const int64_t task = next_++;
    if (next_ == end_) take_more();
    return task;
  }

 private:
  void take_more() {
    // Two strips of BF16 outputs fill a line of the cache, which threads should not share.
    const int64_t length = 2 * std::max<int64_t>((count_ - taken_) / (4 * int64_t{omp_get_num_threads()}), 1);
    next_ = taken_.fetch_add(length);
    end_ = next_ + length;
  }

  std::atomic<int64_t>& taken_;
  int64_t count_, next_ = 0, end_ = 0;
};

// Each sum runs through the whole depth in order, so it does not depend on the other rows or on the threads.
void multiply_strips(Operand left, std::span<const Strip> strips, Matrix output, bool accumulate) {
  // A block of rows stays in a core's own cache while the strips pass by. Each block packs any that is not packed.
  constexpr int64_t kBlockBytes = int64_t{1} << 18;
  const int64_t tiles = (output.rows + kTileRows - 1) / kTileRows;
  const int64_t tiles_in_block = std::clamp<int64_t>(kBlockBytes / (4 * kTileRows * (left.columns() + 1)),
                                                     strips[0].packed != nullptr ? 8 : 16, 32);
  const int64_t blocks = (tiles + tiles_in_block - 1) / tiles_in_block;
  const int64_t strip_count = std::ssize(strips);
  std::atomic<int64_t> taken = 0;
#pragma omp parallel if (output.rows * strip_count * left.columns() > 1024)
  {
    int64_t widened = -1;
    Panel rows{};
    for (Tasks tasks(taken, blocks * strip_count); !tasks.are_done();) {
      const int64_t task = tasks.pop();
      const int64_t block = task / strip_count;
      const Strip& strip = strips[task % strip_count];
      const int64_t first = tiles * block / blocks * kTileRows;
      const int64_t count = std::min(tiles * (block + 1) / blocks * kTileRows, output.rows) - first;
      if (std::exchange(widened, block) != block) rows = widen_rows(left, first, count);
      const Matrix corner{output.row(first).from(strip.column).data, output.bf16, count, strip.source.columns(),
                          output.stride};
      multiply_strip(rows, strip, strips[tasks.next() % strip_count], corner, accumulate);
    }
  }
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(strip_width);
int64_t strip_width() { return HWY_DYNAMIC_DISPATCH(strip_width)(); }

HWY_EXPORT(pack_strips);
void pack_strips(std::span<const Strip> strips) { HWY_DYNAMIC_DISPATCH(pack_strips)(strips); }

HWY_EXPORT(multiply_strips);
void multiply_strips(Operand left, std::span<const Strip> strips, Matrix output, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(multiply_strips)(left, strips, output, accumulate);
}

}  // namespace bistable::cpu
#endif
