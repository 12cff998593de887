#include "kernels/rearrange.h"

#include "kernels/cpu/bodies.h"
#include "kernels/device.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

ChannelMap map_of(const Channels& channels) {
  return {channels.order.defined() ? channels.order.const_data_ptr<int64_t>() : nullptr,
          channels.scales.defined() ? channels.scales.const_data_ptr<float>() : nullptr};
}

Channels sent_to(at::Device device, Channels channels) {
  for (at::Tensor* tensor : {&channels.order, &channels.scales}) {
    if (tensor->defined()) *tensor = send_to(device, *tensor);
  }
  return channels;
}

}  // namespace

at::Tensor rearrange(const at::Tensor& matrix, const Channels& row_changes, const Channels& column_changes) {
  const Channels rows = sent_to(matrix.device(), row_changes);
  const Channels columns = sent_to(matrix.device(), column_changes);
  if (matrix.scalar_type() != at::kHalf && (is_tuned(matrix) || takes_gpu_body(matrix, Kernel::kRearranging))) {
    at::Tensor result = matrix.new_empty(matrix.sizes());
    const gpu::Rearrange job{matrix_of(matrix), matrix_of(result), map_of(rows), map_of(columns)};
    is_tuned(matrix) ? cpu::rearrange(job.matrix, job.rows, job.columns, job.result) : run(matrix, job);
    return result;
  }
  at::Tensor result = matrix.to(at::kFloat);
  if (columns.scales.defined()) result = result.mul(columns.scales);
  if (rows.scales.defined()) result = result.mul(rows.scales.unsqueeze(1));
  if (columns.order.defined()) result = result.index_select(-1, columns.order);
  if (rows.order.defined()) result = result.index_select(0, rows.order);
  return result.to(matrix.scalar_type());
}

}  // namespace bistable::kernels
