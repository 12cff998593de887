#include "kernels/rounding.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/bucketize.h>

#include <limits>

#include "kernels/cpu/bodies.h"
#include "kernels/device.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

template <typename Value, size_t kSize>
at::Tensor on_device(const std::array<Value, kSize>& table, at::Device device) {
  return to_tensor(std::vector(table.begin(), table.end()), device);
}

template <typename Value, size_t kSize>
at::Tensor look_up(const std::array<Value, kSize>& table, const at::Tensor& indices) {
  return on_device(table, indices.device()).take(indices.to(at::kLong));
}

bool is_defined_only(const at::Tensor& tensor) {
  return !is_tuned(tensor) && !takes_gpu_body(tensor, Kernel::kRounding);
}

}  // namespace

at::Tensor absmax(const at::Tensor& groups) {
  if (is_defined_only(groups)) return groups.abs().amax(1).to(at::kFloat);
  at::Tensor maxima = groups.new_empty({groups.size(0)}, at::kFloat);
  auto* const found = maxima.data_ptr<float>();
  is_tuned(groups) ? cpu::absmax(matrix_of(groups), found) : run(groups, gpu::Absmax{matrix_of(groups), found});
  return maxima;
}

at::Tensor round_to_int8(const at::Tensor& groups, const at::Tensor& multipliers) {
  if (is_defined_only(groups))
    return (groups * multipliers.unsqueeze(1)).nan_to_num().round().clamp(-128, 127).to(at::kChar);
  at::Tensor codes = groups.new_empty(groups.sizes(), at::kChar);
  const gpu::RoundToInt8 job{matrix_of(groups), multipliers.const_data_ptr<float>(), codes.data_ptr<int8_t>()};
  is_tuned(groups) ? cpu::round_to_int8(job.groups, job.multipliers, job.codes) : run(groups, job);
  return codes;
}

at::Tensor round_to_levels(const at::Tensor& groups, const at::Tensor& multipliers, const Levels& levels) {
  if (is_defined_only(groups)) {
    // A block of zeros scales to NaN, which lies above no cut.
    const at::Tensor scaled = (groups * multipliers.unsqueeze(1)).nan_to_num_(std::numeric_limits<float>::lowest());
    return look_up(levels.codes, at::bucketize(scaled, on_device(levels.cuts, groups.device())));
  }
  at::Tensor codes = groups.new_empty(groups.sizes(), at::kByte);
  const gpu::RoundToLevels job{matrix_of(groups), multipliers.const_data_ptr<float>(), levels.cuts, levels.codes,
                               codes.data_ptr<uint8_t>()};
  is_tuned(groups)
      ? cpu::round_to_levels(job.groups, job.multipliers, levels.cuts.data(), levels.codes.data(), job.codes)
      : run(groups, job);
  return codes;
}

at::Tensor decode_levels(const at::Tensor& codes, const std::array<float, 16>& values, const at::Tensor& scales,
                         at::ScalarType type) {
  if (is_defined_only(codes)) return (look_up(values, codes) * scales.unsqueeze(1)).to(type);
  at::Tensor groups = codes.new_empty(codes.sizes(), type);
  const gpu::DecodeLevels job{codes.const_data_ptr<uint8_t>(), values, scales.const_data_ptr<float>(),
                              matrix_of(groups)};
  is_tuned(codes) ? cpu::decode_levels(job.codes, values.data(), job.scales, job.groups) : run(codes, job);
  return groups;
}

void round_activations(const at::Tensor& input, float threshold, const at::Tensor& codes, const at::Tensor& maxima) {
  if (is_tuned(input))
    return cpu::round_activations(matrix_of(input), threshold, matrix_of(codes), maxima.data_ptr<float>());
  if (takes_gpu_body(input, Kernel::kRounding))
    return run(input, gpu::RoundActivations{matrix_of(input), matrix_of(codes), maxima.data_ptr<float>(), threshold});
  const at::Tensor half = input.to(at::kHalf).to(at::kFloat);
  const at::Tensor ordinary = half.abs() < threshold;
  const at::Tensor found = half.abs().where(ordinary, 0).amax(1, true);
  maxima.copy_(found.where(found > 0, 1));
  const at::Tensor multipliers = maxima.reciprocal() * 127;
  codes.copy_((half * multipliers).round().where(ordinary, input * multipliers));
}

void rescale(const at::Tensor& sums, const at::Tensor& row_scales, const at::Tensor& column_scales, float factor,
             bool accumulate, const at::Tensor& output) {
  if (is_tuned(sums)) {
    return cpu::rescale(matrix_of(sums), row_scales.const_data_ptr<float>(), matrix_of(column_scales), factor,
                        accumulate, matrix_of(output));
  }
  if (takes_gpu_body(sums, Kernel::kRounding))
    return run(sums, gpu::Rescale{matrix_of(sums), matrix_of(column_scales), matrix_of(output),
                                  row_scales.const_data_ptr<float>(), factor, accumulate});
  const at::Tensor values = sums * row_scales * column_scales * factor;
  accumulate ? output.add_(values) : output.copy_(values);
}

}  // namespace bistable::kernels
