#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rounding.cpp"
#include <hwy/foreach_target.h>

#include <bit>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

// A table of at most sixteen values, in registers where they can hold it.
template <int64_t kSize>
HWY_INLINE Vec look_up(const float* table, hn::Vec<Ints> index) {
  if constexpr (kSize <= kLanes) {
    return hn::TableLookupLanes(hn::LoadU(kFloats, table), hn::IndicesFromVec(kFloats, index));
  } else {
    const auto in_half = hn::And(index, hn::Set(kInts, (kSize / 2) - 1));
    return hn::IfThenElse(hn::RebindMask(kFloats, index == in_half), look_up<kSize / 2>(table, in_half),
                          look_up<kSize / 2>(table + (kSize / 2), in_half));
  }
}

HWY_INLINE Vec through_fp16(Vec values) {
  return hn::PromoteTo(kFloats, hn::DemoteTo(hn::Rebind<hwy::float16_t, Floats>(), values));
}

// Magnitudes rise with their bits, and twice as many of these fit a vector.
HWY_INLINE float bf16_absmax(const void* row, int64_t count) {
  const hn::ScalableTag<int16_t> halves;
  const auto* const bits = static_cast<const int16_t*>(row);
  auto most = hn::Zero(halves);
  for (int64_t start = 0; start < count; start += 2 * kLanes) {
    const auto some = start + (2 * kLanes) <= count ? hn::LoadU(halves, bits + start)
                                                    : hn::LoadN(halves, bits + start, count - start);
    most = hn::Max(most, some & hn::Set(halves, 0x7FFF));
  }
  return std::bit_cast<float>(hn::ReduceMax(halves, most) << 16);
}

void absmax(Matrix groups, float* maxima) {
#pragma omp parallel for if (worth_threads(groups)) firstprivate(groups, maxima)
  for (int64_t row = 0; row < groups.rows; ++row) {
    const Row values = groups.row(row);
    maxima[row] = groups.bf16 ? bf16_absmax(values.data, groups.columns) : absmax_of(values, groups.columns);
  }
}

// Codes are bytes, which might alias anything. So each row takes its own copy of what it reads.
void round_to_int8(Matrix groups, const float* multipliers, int8_t* codes) {
  const hn::Rebind<int8_t, Floats> signed_bytes;
#pragma omp parallel for if (worth_threads(groups))
  for (int64_t row = 0; row < groups.rows; ++row) {
    const Row values = groups.row(row);
    const Vec multiplier = splat(multipliers[row]);
    int8_t* const own_codes = codes + (row * groups.columns);
    for_each_span(
        groups.columns, BISTABLE_SPAN {
          const Vec scaled = span.load(values) * multiplier;
          const auto nearest = hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(scaled), scaled));
          span.store_as(hn::DemoteTo(signed_bytes, nearest), signed_bytes, own_codes);
        });
  }
}

// A binary search. Its first two steps pick a quarter of the levels, whose cuts a shuffle of bytes then fetches.
void round_to_levels(Matrix groups, const float* multipliers, const float* cuts, const uint8_t* code_of_level,
                     uint8_t* codes) {
#pragma omp parallel if (worth_threads(groups))
  {
    const auto of_each_quarter = [&](int i) HWY_ATTR {
      return hn::BitCast(kWords, hn::Dup128VecFromValues(kFloats, cuts[i], cuts[4 + i], cuts[8 + i], cuts[12 + i]));
    };
    const auto firsts = of_each_quarter(0), seconds = of_each_quarter(1), thirds = of_each_quarter(2);
    const Vec low = splat(cuts[3]), middle = splat(cuts[7]), high = splat(cuts[11]);
    const auto table = hn::LoadDup128(hn::Repartition<uint8_t, Floats>(), code_of_level);
    const auto where = [](hn::Mask<Floats> mask, uint32_t value) HWY_ATTR {
      return hn::IfThenElseZero(hn::RebindMask(kWords, mask), hn::Set(kWords, value));
    };
#pragma omp for
    for (int64_t row = 0; row < groups.rows; ++row) {
      const Row values = groups.row(row);
      const Vec multiplier = splat(multipliers[row]);
      uint8_t* const own_codes = codes + (row * groups.columns);
      for_each_span(
          groups.columns, BISTABLE_SPAN {
            const Vec scaled = span.load(values) * multiplier;
            const auto in_upper_half = scaled > middle;
            // The places of a cut's four bytes. The first is also the quarter's lowest level.
            const auto quarter = hn::Set(kWords, 0x03020100) | where(in_upper_half, 0x08080808) |
                                 where(scaled > hn::IfThenElse(in_upper_half, high, low), 0x04040404);
            auto level = quarter;
            const auto pass = [&](auto quarters) HWY_ATTR {
              const Vec cut = hn::BitCast(kFloats, hn::TableLookupBytes(quarters, quarter));
              level = level - hn::BitCast(kWords, hn::VecFromMask(kFloats, scaled > cut));
            };
            pass(firsts);
            pass(seconds);
            pass(thirds);
            span.store_as(hn::TruncateTo(kBytes, hn::TableLookupBytes(table, level)), kBytes, own_codes);
          });
    }
  }
}

void decode_levels(const uint8_t* codes, const float* values, const float* scales, Matrix groups) {
#pragma omp parallel for if (worth_threads(groups))
  for (int64_t row = 0; row < groups.rows; ++row) {
    for_each_span(
        groups.columns, BISTABLE_SPAN {
          const auto index = hn::PromoteTo(kInts, span.load_as(kBytes, codes + (row * groups.columns)));
          span.store(look_up<16>(values, index) * splat(scales[row]), groups.row(row));
        });
  }
}

void round_activations(Matrix input, float threshold, Matrix codes, float* maxima) {
#pragma omp parallel for if (worth_threads(input))
  for (int64_t row = 0; row < input.rows; ++row) {
    Vec most = splat(0);
    for_each_span(
        input.columns, BISTABLE_SPAN {
          const Vec size = hn::Abs(through_fp16(span.load(input.row(row))));
          most = hn::Max(most, hn::IfThenElseZero(size < splat(threshold), size));
        });
    const float found = hn::ReduceMax(kFloats, most);
    maxima[row] = found > 0 ? found : 1;
    const Vec multiplier = splat(1 / maxima[row] * 127);
    for_each_span(
        input.columns, BISTABLE_SPAN {
          const Vec value = span.load(input.row(row));
          const Vec half = through_fp16(value);
          span.store(hn::IfThenElse(hn::Abs(half) < splat(threshold), hn::Round(half * multiplier), value * multiplier),
                     codes.row(row));
        });
  }
}

void rescale(Matrix sums, const float* row_scales, Matrix column_scales, float factor, bool accumulate, Matrix output) {
#pragma omp parallel for if (worth_threads(sums))
  for (int64_t row = 0; row < sums.rows; ++row) {
    for_each_span(
        sums.columns, BISTABLE_SPAN {
          const Vec value =
              span.load(sums.row(row)) * splat(row_scales[row]) * span.load(column_scales.row(0)) * splat(factor);
          span.store(accumulate ? value + span.load(output.row(row)) : value, output.row(row));
        });
  }
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(absmax);
void absmax(Matrix groups, float* maxima) { HWY_DYNAMIC_DISPATCH(absmax)(groups, maxima); }

HWY_EXPORT(round_to_int8);
void round_to_int8(Matrix groups, const float* multipliers, int8_t* codes) {
  HWY_DYNAMIC_DISPATCH(round_to_int8)(groups, multipliers, codes);
}

HWY_EXPORT(round_to_levels);
void round_to_levels(Matrix groups, const float* multipliers, const float* cuts, const uint8_t* code_of_level,
                     uint8_t* codes) {
  HWY_DYNAMIC_DISPATCH(round_to_levels)(groups, multipliers, cuts, code_of_level, codes);
}

HWY_EXPORT(decode_levels);
void decode_levels(const uint8_t* codes, const float* values, const float* scales, Matrix groups) {
  HWY_DYNAMIC_DISPATCH(decode_levels)(codes, values, scales, groups);
}

HWY_EXPORT(round_activations);
void round_activations(Matrix input, float threshold, Matrix codes, float* maxima) {
  HWY_DYNAMIC_DISPATCH(round_activations)(input, threshold, codes, maxima);
}

HWY_EXPORT(rescale);
void rescale(Matrix sums, const float* row_scales, Matrix column_scales, float factor, bool accumulate, Matrix output) {
  HWY_DYNAMIC_DISPATCH(rescale)(sums, row_scales, column_scales, factor, accumulate, output);
}

}  // namespace bistable::cpu
#endif
