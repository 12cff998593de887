#include "kernels/rearrange.h"

#include "kernels/cpu/bodies.h"
#include "kernels/device.h"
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
  if (columns.scales.defined()) result = result.mul(send_to(matrix.device(), columns.scales));
  if (rows.scales.defined()) result = result.mul(send_to(matrix.device(), rows.scales).unsqueeze(1));
  if (columns.order.defined()) result = result.index_select(-1, send_to(matrix.device(), columns.order));
  if (rows.order.defined()) result = result.index_select(0, send_to(matrix.device(), rows.order));
  return result.to(matrix.scalar_type());
}

}  // namespace bistable::kernels
