#pragma once

#include "kernels/gpu/lanes.h"

namespace bistable::gpu {

struct RmsNorm {
  Matrix input, gain, output, unit;
  float* inverse_rms;
  float epsilon;

  [[nodiscard]] int64_t tasks() const { return input.rows; }
  BISTABLE_ANYWHERE void operator()(int64_t row) const {
    const float mean = sum_of_squares(input.row(row), input.columns) / static_cast<float>(input.columns);
    const float scale = 1 / sqrtf(mean + epsilon);
    if (!unit.empty() && lane() == 0) inverse_rms[row] = scale;
    for_each_span(input.columns, [&](Span span) {
      Pack values = span.load(input.row(row));
      const Pack gains = span.load(gain.row(0));
      for (float& value : values) value *= scale;
      if (!unit.empty()) span.store(values, unit.row(row));
      for (int i = 0; i < kSpan; ++i) values[i] *= gains[i];
      span.store(values, output.row(row));
    });
  }
};

// Each row of `parts` sums a run of rows, so that no atomic addition makes the order uncertain.
struct GainGradient {
  static constexpr int64_t kRowsInAPart = 32;
  Matrix d_output, unit, parts;

  [[nodiscard]] Extent extent() const { return {parts.rows, parts.columns}; }
  BISTABLE_ANYWHERE void operator()(int64_t part, Span span) const {
    Pack sums{};
    for (int64_t row = part * kRowsInAPart; row < std::min(unit.rows, (part + 1) * kRowsInAPart); ++row) {
      const Pack incoming = span.load(d_output.row(row));
      const Pack direction = span.load(unit.row(row));
      for (int i = 0; i < kSpan; ++i) sums[i] = fmaf(incoming[i], direction[i], sums[i]);
    }
    span.store(sums, parts.row(part));
  }
};

struct RmsNormBackward {
  Matrix d_output, gain, unit, d_residual, d_rounded;
  const float* inverse_rms;

  [[nodiscard]] int64_t tasks() const { return unit.rows; }
  BISTABLE_ANYWHERE void operator()(int64_t row) const {
    float sum = 0;
    for_each_span(unit.columns, [&](Span span) {
      Pack d_unit = span.load(d_output.row(row));
      const Pack gains = span.load(gain.row(0));
      for (int i = 0; i < kSpan; ++i) d_unit[i] *= gains[i];
      sum = add_products(d_unit, span.load(unit.row(row)), sum);
    });
    const float along = sum_over_lanes(sum) / static_cast<float>(unit.columns);
    const float scale = inverse_rms[row];
    for_each_span(unit.columns, [&](Span span) {
      const Pack incoming = span.load(d_output.row(row));
      const Pack gains = span.load(gain.row(0));
      Pack direction = span.load(unit.row(row));
      Pack total = span.load(d_residual.row(row));
      for (int i = 0; i < kSpan; ++i) {
        total[i] = fmaf(fmaf(-direction[i], along, incoming[i] * gains[i]), scale, total[i]);
        direction[i] *= gains[i];
      }
      span.store(total, d_residual.row(row));
      span.store(total, d_rounded.row(row));
      span.store(direction, d_output.row(row));
    });
  }
};

}  // namespace bistable::gpu
