#pragma once

#include "kernels/gpu/lanes.h"

namespace bistable::gpu {

BISTABLE_ANYWHERE float sigmoid(float x) { return 1 / (1 + expf(-x)); }

struct Rotate {
  Matrix heads, angles;
  float direction;
  int64_t count = heads.columns / angles.columns;

  [[nodiscard]] Extent extent() const { return {heads.rows * count, angles.columns / 2}; }
  BISTABLE_ANYWHERE void operator()(int64_t head, Span span) const {
    const int64_t row = head / count;
    const int64_t half = angles.columns / 2;
    const Row first = heads.row(row).from((head - (row * count)) * angles.columns);
    const Pack cosines = span.load(angles.row(row));
    const Pack sines = span.load(angles.row(row).from(half));
    Pack x = span.load(first);
    Pack y = span.load(first.from(half));
    for (int i = 0; i < kSpan; ++i) {
      const float sine = sines[i] * direction;
      const float turned = fmaf(-y[i], sine, x[i] * cosines[i]);
      y[i] = fmaf(x[i], sine, y[i] * cosines[i]);
      x[i] = turned;
    }
    span.store(x, first);
    span.store(y, first.from(half));
  }
};

struct Swiglu {
  Matrix gate_up, output;

  [[nodiscard]] Extent extent() const { return {output.rows, output.columns}; }
  BISTABLE_ANYWHERE void operator()(int64_t row, Span span) const {
    const Pack gates = span.load(gate_up.row(row));
    Pack values = span.load(gate_up.row(row).from(output.columns));
    for (int i = 0; i < kSpan; ++i) values[i] *= gates[i] * sigmoid(gates[i]);
    span.store(values, output.row(row));
  }
};

struct SwigluBackward {
  Matrix gate_up, d_output;

  [[nodiscard]] Extent extent() const { return {d_output.rows, d_output.columns}; }
  BISTABLE_ANYWHERE void operator()(int64_t row, Span span) const {
    const Row up_row = gate_up.row(row).from(d_output.columns);
    Pack gates = span.load(gate_up.row(row));
    Pack ups = span.load(up_row);
    Pack outputs = span.load(d_output.row(row));
    for (int i = 0; i < kSpan; ++i) {
      const float incoming = outputs[i];
      const float open = sigmoid(gates[i]);
      const float silu = gates[i] * open;
      gates[i] = incoming * ups[i] * fmaf(silu, 1 - open, open);
      outputs[i] = silu * ups[i];
      ups[i] = incoming * silu;
    }
    span.store(gates, gate_up.row(row));
    span.store(ups, up_row);
    span.store(outputs, d_output.row(row));
  }
};

}  // namespace bistable::gpu
