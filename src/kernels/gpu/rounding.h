#pragma once

#include <c10/util/Half.h>

#include "kernels/gpu/lanes.h"

namespace bistable::gpu {

struct Absmax {
  Matrix groups;
  float* maxima;

  [[nodiscard]] int64_t tasks() const { return groups.rows; }
  BISTABLE_ANYWHERE void operator()(int64_t row) const {
    float most = 0;
    for_each_span(groups.columns, [&](Span span) {
      for (const float value : span.load(groups.row(row))) most = fmaxf(most, fabsf(value));
    });
    most = max_over_lanes(most);
    if (lane() == 0) maxima[row] = most;
  }
};

struct RoundToInt8 {
  Matrix groups;
  const float* multipliers;
  int8_t* codes;

  [[nodiscard]] Extent extent() const { return {groups.rows, groups.columns}; }
  BISTABLE_ANYWHERE void operator()(int64_t row, Span span) const {
    const Pack values = span.load(groups.row(row));
    Packed<int8_t> nearest{};
    for (int i = 0; i < kSpan; ++i) {
      const float scaled = values[i] * multipliers[row];
      nearest[i] = static_cast<int8_t>(std::isnan(scaled) ? 0 : fminf(fmaxf(rintf(scaled), -128), 127));
    }
    span.store(nearest, codes + (row * groups.columns));
  }
};

struct RoundToLevels {
  Matrix groups;
  const float* multipliers;
  std::array<float, 15> cuts;
  std::array<uint8_t, 16> code_of_level;
  uint8_t* codes;

  [[nodiscard]] Extent extent() const { return {groups.rows, groups.columns}; }
  BISTABLE_ANYWHERE void operator()(int64_t row, Span span) const {
    const Pack values = span.load(groups.row(row));
    Packed<uint8_t> found{};
    for (int i = 0; i < kSpan; ++i) {
      const float scaled = values[i] * multipliers[row];
      found[i] = code_of_level[0];
      for (size_t cut = 0; cut < cuts.size(); ++cut) found[i] = scaled > cuts[cut] ? code_of_level[cut + 1] : found[i];
    }
    span.store(found, codes + (row * groups.columns));
  }
};

struct DecodeLevels {
  const uint8_t* codes;
  std::array<float, 16> levels;
  const float* scales;
  Matrix groups;

  [[nodiscard]] Extent extent() const { return {groups.rows, groups.columns}; }
  BISTABLE_ANYWHERE void operator()(int64_t row, Span span) const {
    const Packed<uint8_t> found = span.load(codes + (row * groups.columns));
    Pack values{};
    for (int i = 0; i < kSpan; ++i) values[i] = levels[found[i]] * scales[row];
    span.store(values, groups.row(row));
  }
};

struct RoundActivations {
  Matrix input, codes;
  float* maxima;
  float threshold;

  [[nodiscard]] int64_t tasks() const { return input.rows; }
  BISTABLE_ANYWHERE void operator()(int64_t row) const {
    float most = 0;
    for_each_span(input.columns, [&](Span span) {
      for (const float value : span.load(input.row(row))) {
        const float size = fabsf(c10::Half(value));
        if (size < threshold) most = fmaxf(most, size);
      }
    });
    most = max_over_lanes(most);
    if (most == 0) most = 1;
    if (lane() == 0) maxima[row] = most;
    const float multiplier = 1 / most * 127;
    for_each_span(input.columns, [&](Span span) {
      Pack values = span.load(input.row(row));
      for (float& value : values) {
        const float half = c10::Half(value);
        value = fabsf(half) < threshold ? rintf(half * multiplier) : value * multiplier;
      }
      span.store(values, codes.row(row));
    });
  }
};

struct Rescale {
  Matrix sums, column_scales, output;
  const float* row_scales;
  float factor;
  bool accumulate;

  [[nodiscard]] Extent extent() const { return {sums.rows, sums.columns}; }
  BISTABLE_ANYWHERE void operator()(int64_t row, Span span) const {
    const Pack values = span.load(sums.row(row));
    const Pack scales = span.load(column_scales.row(0));
    Pack total = accumulate ? span.load(output.row(row)) : Pack{};
    for (int i = 0; i < kSpan; ++i) total[i] += values[i] * row_scales[row] * scales[i] * factor;
    span.store(total, output.row(row));
  }
};

}  // namespace bistable::gpu
