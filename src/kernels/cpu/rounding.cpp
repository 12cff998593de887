#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rounding.cpp"
#include <hwy/foreach_target.h>

#include <array>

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

void absmax(Matrix groups, float* maxima) {
#pragma omp parallel for if (worth_threads(groups))
  for (int64_t row = 0; row < groups.rows; ++row) {
    Vec most = splat(0);
    for_each_span(groups.columns, BISTABLE_SPAN { most = hn::Max(most, hn::Abs(span.load(groups.row(row)))); });
    maxima[row] = hn::ReduceMax(kFloats, most);
  }
}

void round_to_int8(Matrix groups, const float* multipliers, int8_t* codes) {
  const hn::Rebind<int8_t, Floats> signed_bytes;
#pragma omp parallel for if (worth_threads(groups))
  for (int64_t row = 0; row < groups.rows; ++row) {
    for_each_span(
        groups.columns, BISTABLE_SPAN {
          const Vec scaled = span.load(groups.row(row)) * splat(multipliers[row]);
          const auto nearest = hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(scaled), scaled));
          span.store_as(hn::DemoteTo(signed_bytes, nearest), signed_bytes, codes + (row * groups.columns));
        });
  }
}

void round_to_levels(Matrix groups, const float* multipliers, const float* cuts, const uint8_t* code_of_level,
                     uint8_t* codes) {
  // A binary search: for each of its steps, the cuts that it may come to.
  std::array<std::array<float, 16>, 4> steps{};
  for (size_t step = 0; step < steps.size(); ++step) {
    for (size_t i = 0; i < size_t{1} << step; ++i) steps[step][i] = cuts[(((2 * i) + 1) << (3 - step)) - 1];
  }
#pragma omp parallel for if (worth_threads(groups)) firstprivate(steps)
  for (int64_t row = 0; row < groups.rows; ++row) {
    for_each_span(
        groups.columns, BISTABLE_SPAN {
          const Vec scaled = span.load(groups.row(row)) * splat(multipliers[row]);
          auto level = hn::Zero(kInts);
          const auto descend = [&](Vec cut) HWY_ATTR {
            level = level + level - hn::VecFromMask(kInts, hn::RebindMask(kInts, scaled > cut));
          };
          descend(splat(steps[0][0]));
          descend(look_up<2>(steps[1].data(), level));
          descend(look_up<4>(steps[2].data(), level));
          descend(look_up<8>(steps[3].data(), level));
          const auto table = hn::LoadU(hn::Full128<uint8_t>(), code_of_level);
          span.store_as(hn::TableLookupBytes(table, hn::DemoteTo(kBytes, level)), kBytes,
                        codes + (row * groups.columns));
        });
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
