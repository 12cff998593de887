#include "kernels/rearrange.h"

#include "kernels/cpu/bodies.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

cpu::Channels channels_of(const Channels& channels) {
  return {channels.order.defined() ? channels.order.const_data_ptr<int64_t>() : nullptr,
          channels.scales.defined() ? channels.scales.const_data_ptr<float>() : nullptr};
}

}  // namespace

at::Tensor rearrange(const at::Tensor& matrix, const Channels& rows, const Channels& columns) {
  if (is_tuned(matrix) && matrix.scalar_type() != at::kHalf) {
    at::Tensor result = matrix.new_empty(matrix.sizes());
    cpu::rearrange(matrix_of(matrix), channels_of(rows), channels_of(columns), matrix_of(result));
    return result;
  }
  at::Tensor result = matrix.to(at::kFloat);
  if (columns.scales.defined()) result = result.mul(columns.scales.to(matrix.device()));
  if (rows.scales.defined()) result = result.mul(rows.scales.to(matrix.device()).unsqueeze(1));
  if (columns.order.defined()) result = result.index_select(-1, columns.order.to(matrix.device()));
  if (rows.order.defined()) result = result.index_select(0, rows.order.to(matrix.device()));
  return result.to(matrix.scalar_type());
}

}  // namespace bistable::kernels
