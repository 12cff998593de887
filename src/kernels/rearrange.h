#pragma once

#include <ATen/core/Tensor.h>

namespace bistable::kernels {

// What happens to the rows, or to the columns, of a matrix. An undefined tensor changes nothing.
struct Channels {
  at::Tensor order = {};   // int64: the old index of each new channel
  at::Tensor scales = {};  // FP32, by old index
};

// Scales in FP32, reorders, and rounds once to the matrix's own type. A vector counts as one row.
at::Tensor rearrange(const at::Tensor& matrix, const Channels& row_changes, const Channels& column_changes);

}  // namespace bistable::kernels
