#pragma once

#include "kernels/gpu/lanes.h"

namespace bistable::gpu {

struct Rearrange {
  Matrix matrix, result;
  kernels::ChannelMap rows, columns;

  [[nodiscard]] Extent extent() const { return {result.rows, result.columns}; }
  BISTABLE_ANYWHERE void operator()(int64_t row, Span span) const {
    const int64_t old_row = rows.order != nullptr ? rows.order[row] : row;
    Pack values{};
    for (int i = 0; i < kSpan; ++i) {
      if (i >= span.count) continue;
      const int64_t old_column = columns.order != nullptr ? columns.order[span.start + i] : span.start + i;
      values[i] = value_at(matrix.row(old_row), old_column);
      if (columns.scales != nullptr) values[i] *= columns.scales[old_column];
      if (rows.scales != nullptr) values[i] *= rows.scales[old_row];
    }
    span.store(values, result.row(row));
  }
};

}  // namespace bistable::gpu
