#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/cells.cpp"
#include "kernels/cpu/cells.h"

#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

using IntVec = hn::Vec<Ints>;
constexpr int64_t kVectorsAtOnce = 4;
constexpr int64_t kAtOnce = kVectorsAtOnce * kLanes;

// Between a float's bits and an integer that rises with it, either way.
HWY_INLINE IntVec rising(IntVec bits) { return bits ^ (hn::BroadcastSignBit(bits) & hn::Set(kInts, 0x7FFFFFFF)); }
HWY_INLINE IntVec magnitude_of(IntVec bits) { return bits & hn::Set(kInts, 0x7FFF); }

// The greatest word that does not exceed a key is the one whose unsigned distance below it is least.
HWY_INLINE void search(const Cells& cells, IntVec* values) {
  IntVec keys[kVectorsAtOnce];                     // NOLINT(modernize-avoid-c-arrays)
  hn::Vec<decltype(kWords)> gaps[kVectorsAtOnce];  // NOLINT(modernize-avoid-c-arrays)
  HWY_UNROLL(4) for (int64_t i = 0; i < kVectorsAtOnce; ++i) {
    keys[i] = rising(hn::ShiftLeft<16>(values[i])) | hn::Set(kInts, 0xFFFF);
    gaps[i] = hn::Not(hn::Zero(kWords));
  }
  for (const int32_t word : cells.words) {
    HWY_UNROLL(4)
    for (int64_t i = 0; i < kVectorsAtOnce; ++i)
      gaps[i] = hn::Min(gaps[i], hn::BitCast(kWords, keys[i] - hn::Set(kInts, word)));
  }
  HWY_UNROLL(4) for (int64_t i = 0; i < kVectorsAtOnce; ++i) values[i] = rising(keys[i] - hn::BitCast(kInts, gaps[i]));
}

// Gather instructions take several times as long on some processors.
HWY_INLINE void look_up(const Cells& cells, IntVec* values) {
  const IntVec last = hn::Set(kInts, static_cast<int32_t>(cells.words.size()) - 1);
  HWY_ALIGN int32_t found[kAtOnce];  // NOLINT(modernize-avoid-c-arrays)
  HWY_UNROLL(4) for (int64_t i = 0; i < kVectorsAtOnce; ++i) {
    const IntVec depth = hn::Clamp(hn::Set(kInts, cells.greatest) - magnitude_of(values[i]), hn::Zero(kInts), last);
    hn::Store(hn::IfThenElse(values[i] == magnitude_of(values[i]), last - depth, depth), kInts, found + (i * kLanes));
  }
  HWY_UNROLL(8) for (int32_t& place : found) place = cells.words[place];
  HWY_UNROLL(4) for (int64_t i = 0; i < kVectorsAtOnce; ++i) values[i] = hn::Load(kInts, found + (i * kLanes));
}

void narrow(const Cells& cells, std::span<const uint16_t> weights, uint16_t* lower, uint16_t* upper) {
  const hn::Rebind<uint16_t, Floats> halves;
  const int64_t count = std::ssize(weights);
  const IntVec least = hn::Set(kInts, cells.least), greatest = hn::Set(kInts, cells.greatest);
  const auto narrow_some = [&](const auto& span_of) HWY_ATTR __attribute__((always_inline)) {
    IntVec own[kVectorsAtOnce], words[kVectorsAtOnce];  // NOLINT(modernize-avoid-c-arrays)
    HWY_UNROLL(4)
    for (int64_t i = 0; i < kVectorsAtOnce; ++i)
      words[i] = own[i] = hn::PromoteTo(kInts, span_of(i).load_as(halves, weights.data()));
    cells.by_value ? look_up(cells, words) : search(cells, words);
    HWY_UNROLL(4) for (int64_t i = 0; i < kVectorsAtOnce; ++i) {
      const Span span = span_of(i);
      const auto can_move = hn::AndNot(magnitude_of(own[i]) < least, magnitude_of(own[i]) < greatest);
      const Vec cell = hn::BitCast(kFloats, hn::IfThenElse(can_move, words[i], own[i] | hn::ShiftLeft<16>(own[i])));
      // Some processors' conversions to BF16 would flush the smallest values.
      const auto keep = [&](Vec bound, uint16_t* bounds) HWY_ATTR {
        const IntVec bits = hn::BitCast(kInts, hn::ShiftRight<16>(hn::BitCast(kWords, bound)));
        span.store_as(hn::DemoteTo(halves, bits), halves, bounds);
      };
      keep(hn::Max(span.load({lower, true}), later_half(cell)), lower);
      keep(hn::Min(span.load({upper, true}), earlier_half(cell)), upper);
    }
  };
  int64_t start = 0;
  for (; start + kAtOnce <= count; start += kAtOnce)
    narrow_some([&](int64_t i) { return Span{start + (i * kLanes), kLanes}; });
  if (start < count)
    narrow_some([&](int64_t i) HWY_ATTR { return span_at(std::min(start + (i * kLanes), count), count); });
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

Cells::Cells(std::span<const uint16_t> values, std::span<const uint8_t> starts)
    : least(values[values.size() / 2]), greatest(values.back()) {
  constexpr int64_t kMostToSearch = 48;
  by_value = std::ssize(starts) - std::ranges::count(starts, 0) >= kMostToSearch;
  words.reserve(by_value ? values.size() : kMostToSearch);
  for (size_t first = 0, end = 1; end <= values.size(); ++end) {
    if (end < values.size() && starts[end] == 0) continue;
    const auto word = static_cast<int32_t>((uint32_t{values[first]} << 16) | values[end - 1]);
    by_value ? words.resize(end, word) : words.push_back(word < 0 ? word ^ 0x7FFFFFFF : word);
    first = end;
  }
}

HWY_EXPORT(narrow);
void Cells::narrow(std::span<const uint16_t> weights, uint16_t* lower, uint16_t* upper) const {
  HWY_DYNAMIC_DISPATCH(narrow)(*this, weights, lower, upper);
}

}  // namespace bistable::cpu
#endif
