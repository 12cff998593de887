#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/decoding_attention.cpp"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>

#include <cmath>
#include <span>
#include <vector>

#include "kernels/cpu/small_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

// The keys that one token sees, and one key head's place in their rows.
struct Seen {
  std::span<const void* const> rows;
  int64_t key_offset, value_offset, size;
};

// With one query a run, transposing the keys would cost more than the products. So they are read where they lie, once
// for several of the heads that share them.
template <bool kBf16, int kHeads>
HWY_NOINLINE void attend_in_place(const Seen& seen, Row queries, Row output) {
  constexpr int kVectors = kHeads > 2 ? 2 : 4;
  thread_local PanelStorage query_storage;
  thread_local PanelStorage score_storage;
  const int64_t context = std::ssize(seen.rows);
  const int64_t size = seen.size;
  const Panel scaled = query_storage.take(kHeads, size + (kVectors * kLanes));
  const Panel scores = score_storage.take(kHeads, context);
  const auto row_of = [&](int64_t position, int64_t offset) {
    return Row{const_cast<void*>(seen.rows[position]), kBf16}.from(offset);
  };
  for (int64_t head = 0; head < kHeads; ++head)
    copy_scaled(queries.from(head * size), 1 / std::sqrt(static_cast<float>(size)), size, floats(scaled.row(head)));

  for (int64_t i = 0; i < context; ++i) {
    Vec sums[kHeads];  // NOLINT(modernize-avoid-c-arrays)
    HWY_UNROLL(4) for (int64_t head = 0; head < kHeads; ++head) sums[head] = splat(0);
    const Row key = row_of(i, seen.key_offset);
    // The cache lies in main memory, in pieces too short for the processor to foresee.
    constexpr int64_t kKeysAhead = 6;
    for (int64_t column = 0; column < size; column += kBf16 ? 32 : 16) {
      hwy::Prefetch(
          static_cast<const char*>(row_of(std::min(i + kKeysAhead, context - 1), seen.key_offset + column).data));
      hwy::Prefetch(static_cast<const char*>(row_of(i, seen.value_offset + column).data));
    }
    for_each_span(
        size, BISTABLE_SPAN {
          const Vec part = span.load(key);
          HWY_UNROLL(4)
          for (int64_t head = 0; head < kHeads; ++head)
            sums[head] = hn::MulAdd(span.load(floats(scaled.row(head))), part, sums[head]);
        });
    HWY_UNROLL(4)
    for (int64_t head = 0; head < kHeads; ++head) scores.row(head)[i] = hn::ReduceSum(kFloats, sums[head]);
  }
  for (int64_t head = 0; head < kHeads; ++head) softmax(scores.row(head), context);

  const auto mix_values = [&](int64_t first, const auto& span_of) HWY_ATTR {
    Tile<kHeads, kVectors> tile([](int64_t, int64_t) HWY_ATTR { return splat(0); });
    for (int64_t i = 0; i < context; ++i) {
      const Row value = row_of(i, seen.value_offset);
      tile.add([&](int64_t head) { return scores.row(head)[i]; },
               [&](int64_t j) HWY_ATTR { return span_of(first + (j * kLanes)).load(value); });
    }
    tile.store({scaled.data + first, scaled.stride});
  };
  int64_t first = 0;
  for (; first + (kVectors * kLanes) <= size; first += kVectors * kLanes)
    mix_values(first, [](int64_t start) { return Span{start, kLanes}; });
  if (first < size) mix_values(first, [&](int64_t start) HWY_ATTR { return span_at(start, size); });
  for (int64_t head = 0; head < kHeads; ++head)
    copy_scaled(floats(scaled.row(head)), 1, size, output.from(head * size));
}

template <bool kBf16, int kHeads = 4>
HWY_INLINE void attend_with_group(const Seen& seen, int64_t count, Row queries, Row output) {
  for (; count >= kHeads; count -= kHeads) {
    attend_in_place<kBf16, kHeads>(seen, queries, output);
    queries = queries.from(kHeads * seen.size);
    output = output.from(kHeads * seen.size);
  }
  if constexpr (kHeads > 1) attend_with_group<kBf16, kHeads - 1>(seen, count, queries, output);
}

void decoding_attention(const TokenTree& tree, Heads heads, Matrix queries, Matrix keys_values, Matrix output) {
  const auto tasks = static_cast<int64_t>(tree.runs.size()) * heads.keys;
#pragma omp parallel for schedule(dynamic)
  for (int64_t task = 0; task < tasks; ++task) {
    const Run& run = tree.runs[task / heads.keys];
    if (run.length == 0) continue;
    thread_local std::vector<const void*> key_rows;
    std::vector<const void*>& keys = key_rows;
    keys.resize(run.context());
    tree.for_each_key(run, [&](int64_t position, int64_t slot) { keys[position] = keys_values.row(slot).data; });

    const int64_t offset = task % heads.keys * heads.size;
    const Seen seen{std::span(keys).subspan(heads.first_seen(run.context())), offset, heads.key_width() + offset,
                    heads.size};
    const Row own = queries.row(run.row).from(offset * heads.group());
    const Row out = output.row(run.row).from(offset * heads.group());
    keys_values.bf16 ? attend_with_group<true>(seen, heads.group(), own, out)
                     : attend_with_group<false>(seen, heads.group(), own, out);
  }
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(decoding_attention);
void decoding_attention(const TokenTree& tree, Heads heads, Matrix queries, Matrix keys_values, Matrix output) {
  HWY_DYNAMIC_DISPATCH(decoding_attention)(tree, heads, queries, keys_values, output);
}

}  // namespace bistable::cpu
#endif
