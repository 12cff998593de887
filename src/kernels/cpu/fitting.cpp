#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/fitting.cpp"
#include "kernels/cpu/fitting.h"

#include <hwy/foreach_target.h>

#include <array>

#include "kernels/cpu/small_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

using Mask = hn::Mask<Floats>;

HWY_INLINE hn::Vec<Ints> nearest_code(Vec value, CodeRange range) {
  const auto bits = hn::BitCast(kInts, value + splat(kNearestShift)) & hn::Set(kInts, kNearestBits);
  return hn::Clamp(bits - hn::Set(kInts, kNearestBias), hn::Set(kInts, range.least), hn::Set(kInts, range.most));
}

HWY_INLINE Vec nearest_level(Vec value, CodeRange range) { return hn::ConvertTo(kFloats, nearest_code(value, range)); }

struct Fits {
  Vec scale, base, multiplier, origin;

  HWY_INLINE void replace(Mask where, const Fits& other) {
    scale = hn::IfThenElse(where, other.scale, scale);
    base = hn::IfThenElse(where, other.base, base);
    multiplier = hn::IfThenElse(where, other.multiplier, multiplier);
    origin = hn::IfThenElse(where, other.origin, origin);
  }
};

// A group in each lane, so that its sums run in order.
template <int64_t kSize, typename Search>
HWY_INLINE void fit_each(const float* weights, std::span<Fit> fits, const Search& search) {
  for (int64_t first = 0; first < std::ssize(fits); first += kLanes) {
    const int64_t count = std::min(kLanes, std::ssize(fits) - first);
    std::array<float, kLanes * kSize> rows{};
    std::copy_n(weights + (first * kSize), count * kSize, rows.begin());
    Vec groups[kSize];  // NOLINT(modernize-avoid-c-arrays)
    for (int64_t start = 0; start < kSize; start += 4)
      turn(&rows[start], 4 * kSize, [&](int64_t i, Vec column) HWY_ATTR { groups[start + i] = column; });
    const Fits found = search(groups);
    Fit lanes[kLanes];  // NOLINT(modernize-avoid-c-arrays)
    hn::StoreInterleaved4(found.scale, found.base, found.multiplier, found.origin, kFloats,
                          reinterpret_cast<float*>(lanes));
    std::copy_n(lanes, count, &fits[first]);
  }
}

HWY_INLINE Fits search_affine(const Vec* weights, int32_t top, float first_offset, int trials) {
  const Vec zero = splat(0);
  Vec squares = zero, least = zero, most = weights[0];
  for (int64_t i = 0; i < kAffineGroup; ++i) {
    squares += weights[i] * weights[i];
    least = hn::Min(least, weights[i]);
    most = hn::Max(most, weights[i]);
  }
  const Vec typical = hn::Sqrt(squares / splat(kAffineGroup));
  // NOLINTBEGIN(modernize-avoid-c-arrays): on Arm, GCC cannot construct a std::array of vectors
  Vec stress[kAffineGroup], levels[kAffineGroup];
  Vec stress_sum = zero, weight_sum = zero;
  for (int64_t i = 0; i < kAffineGroup; ++i) {
    stress[i] = typical + hn::Abs(weights[i]);
    stress_sum += stress[i];
    weight_sum += stress[i] * weights[i];
  }
  const auto level_of = [&](const Fits& fits, int64_t i) HWY_ATTR {
    return levels[i] = nearest_level(fits.multiplier * (weights[i] - fits.origin), {0, top});
  };
  const auto error_of = [&](const Fits& fits) HWY_ATTR {
    Vec sum = zero;
    for (int64_t i = 0; i < kAffineGroup; ++i) {
      const Vec miss = (fits.scale * levels[i]) + fits.base - weights[i];
      sum += stress[i] * (miss * miss);
    }
    return sum;
  };
  // NOLINTEND(modernize-avoid-c-arrays)

  const auto steps = static_cast<float>(top);
  Fits best{zero, least, splat(steps) / (most - least), least};
  best.scale = splat(1) / best.multiplier;
  for (int64_t i = 0; i < kAffineGroup; ++i) level_of(best, i);
  Vec best_error = error_of(best);
  for (int t = 0; t < trials; ++t) {
    const float spread = first_offset + (0.1F * static_cast<float>(t)) + steps;
    Fits trial{zero, zero, splat(spread) / (most - best.base), best.base};
    Vec level_sum = zero, square_sum = zero, product_sum = zero;
    for (int64_t i = 0; i < kAffineGroup; ++i) {
      const Vec level = level_of(trial, i);
      const Vec stressed = stress[i] * level;
      level_sum += stressed;
      square_sum += stressed * level;
      product_sum += stressed * weights[i];
    }
    const Vec determinant = (stress_sum * square_sum) - (level_sum * level_sum);
    const Vec base = ((square_sum * weight_sum) - (level_sum * product_sum)) / determinant;
    trial.base = hn::IfThenZeroElse(base > zero, base);
    trial.scale = hn::IfThenElse(base > zero, product_sum / square_sum,
                                 ((stress_sum * product_sum) - (weight_sum * level_sum)) / determinant);
    const Vec error = error_of(trial);
    const Mask is_better = hn::And(determinant > zero, error < best_error);
    best.replace(is_better, trial);
    best_error = hn::IfThenElse(is_better, error, best_error);
  }
  best.replace(most == least, {zero, least, zero, least});
  return best;
}

HWY_INLINE Fits search_symmetric(const Vec* weights, CodeRange range) {
  constexpr int kReach = 9;
  const Vec zero = splat(0);
  Vec pivot = zero;
  for (int64_t i = 0; i < kSymmetricGroup; ++i)
    pivot = hn::IfThenElse(hn::Abs(weights[i]) > hn::Abs(pivot), weights[i], pivot);

  Fits best{zero, zero, zero, zero};
  Vec best_gain = zero;
  const auto attempt = [&](int tenths) HWY_ATTR {
    const Vec multiplier = splat(static_cast<float>(range.least) - (0.1F * static_cast<float>(tenths))) / pivot;
    Vec product_sum = zero, square_sum = zero;
    for (int64_t i = 0; i < kSymmetricGroup; ++i) {
      const Vec level = nearest_level(multiplier * weights[i], range);
      const Vec stress = weights[i] * weights[i];
      product_sum += stress * weights[i] * level;
      square_sum += stress * level * level;
    }
    const Vec scale = hn::IfThenZeroElse(square_sum == zero, product_sum / square_sum);
    const Mask is_better = tenths == 0 ? hn::FirstN(kFloats, kLanes)
                                       : hn::And(square_sum > zero, product_sum * product_sum > best_gain * square_sum);
    best.replace(is_better, {scale, zero, multiplier, zero});
    best_gain = hn::IfThenElse(is_better, scale * product_sum, best_gain);
  };
  attempt(0);
  for (int tenths = -kReach; tenths <= kReach; ++tenths) {
    if (tenths != 0) attempt(tenths);
  }
  // Such a group takes the least code.
  best.replace(hn::Abs(pivot) < splat(kNegligible), {zero, zero, splat(1), splat(static_cast<float>(-range.least))});
  return best;
}

void fit_affine(const float* weights, int32_t top, float first_offset, int trials, std::span<Fit> fits) {
  fit_each<kAffineGroup>(weights, fits,
                         [&](const Vec* group) HWY_ATTR { return search_affine(group, top, first_offset, trials); });
}

void fit_symmetric(const float* weights, CodeRange range, std::span<Fit> fits) {
  fit_each<kSymmetricGroup>(weights, fits, [&](const Vec* group) HWY_ATTR { return search_symmetric(group, range); });
}

void encode_fitted(const float* weights, int64_t group, CodeRange range, std::span<const Fit> fits, uint8_t* codes) {
  for (const Fit& fit : fits) {
    for_each_span(
        group, BISTABLE_SPAN {
          const Vec weight = span.load(floats(weights));
          const Vec level = fit.scale == 0 ? splat(fit.multiplier) * (weight - splat(fit.origin))
                                           : (weight - splat(fit.base)) / splat(fit.scale);
          span.store_as(hn::DemoteTo(kBytes, nearest_code(level, range) - hn::Set(kInts, range.least)), kBytes, codes);
        });
    weights += group;
    codes += group;
  }
}

float fit_bytes(const float* weights, int8_t* codes) {
  constexpr float kUnderAHalf = 0x1.fffffep-2F;
  const hn::Rebind<int8_t, Floats> signed_bytes;
  const float scale = absmax_of(floats(weights), kByteGroup) / 127;
  for_each_span(
      kByteGroup, BISTABLE_SPAN {
        const Vec level = span.load(floats(weights)) * splat(1 / scale);
        const Vec moved = hn::IfThenElseZero(hn::IsFinite(level), level + hn::CopySign(splat(kUnderAHalf), level));
        span.store_as(hn::DemoteTo(signed_bytes, hn::ConvertTo(kInts, moved)), signed_bytes, codes);
      });
  return scale;
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(fit_affine);
void fit_affine(const float* weights, int32_t top, float first_offset, int trials, std::span<Fit> fits) {
  HWY_DYNAMIC_DISPATCH(fit_affine)(weights, top, first_offset, trials, fits);
}

HWY_EXPORT(fit_symmetric);
void fit_symmetric(const float* weights, CodeRange range, std::span<Fit> fits) {
  HWY_DYNAMIC_DISPATCH(fit_symmetric)(weights, range, fits);
}

HWY_EXPORT(encode_fitted);
void encode_fitted(const float* weights, int64_t group, CodeRange range, std::span<const Fit> fits, uint8_t* codes) {
  HWY_DYNAMIC_DISPATCH(encode_fitted)(weights, group, range, fits, codes);
}

HWY_EXPORT(fit_bytes);
float fit_bytes(const float* weights, int8_t* codes) { return HWY_DYNAMIC_DISPATCH(fit_bytes)(weights, codes); }

}  // namespace bistable::cpu
#endif
