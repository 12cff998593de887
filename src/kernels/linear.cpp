#include "kernels/linear.h"

#include <ATen/ops/addmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/mm.h>

#include "kernels/cpu/matmul.h"
#include "kernels/dispatch.h"
#include "kernels/rounding.h"

namespace bistable {

void kernels::matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& output, bool accumulate) {
  TORCH_INTERNAL_ASSERT(!accumulate || output.scalar_type() == at::kFloat);
  if (is_tuned(left)) return cpu::matmul(left, right, output, accumulate);
  const at::ScalarType type = output.scalar_type();
  if (left.is_cuda() && takes_gpu_body(left, Kernel::kProducts)) {
    at::Tensor result = output;
    const int kept = accumulate ? 1 : 0;
    left.scalar_type() == type ? at::addmm_out(result, output, left, right, kept)
                               : at::addmm_out(result, output, left, right, type, kept);
    return;
  }
  const at::Tensor product = at::mm(left.to(type), right.to(type));
  accumulate ? output.add_(product) : output.copy_(product);
}

Linear Linear::int8(const at::Tensor& codes, at::Tensor row_maxima) {
  // BF16 holds every code exactly, so one product serves the integers and the outliers, on any processor.
  Linear linear(codes.to(at::kBFloat16));
  linear.int8_maxima_ = std::move(row_maxima);
  return linear;
}

Linear Linear::stack(const std::vector<Linear>& parts) {
  if (parts.size() == 1) return parts.front();
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> maxima;
  for (const Linear& part : parts) {
    weights.push_back(part.weight_);
    if (part.int8_maxima_.defined()) maxima.push_back(part.int8_maxima_);
  }
  TORCH_INTERNAL_ASSERT(maxima.empty() || maxima.size() == parts.size());
  Linear whole(at::cat(weights));
  if (!maxima.empty()) whole.int8_maxima_ = at::cat(maxima);
  return whole;
}

void Linear::prepack(Slab& room) {
  if (!kernels::is_tuned(weight_)) return;
  packed_ = cpu::pack(weight_.t(), room);
  weight_.reset();
}

void Linear::product(const at::Tensor& input, const at::Tensor& output, bool accumulate) const {
  packed_ ? cpu::matmul(input, *packed_, output, accumulate) : kernels::matmul(input, weight_.t(), output, accumulate);
}

void Linear::apply(const at::Tensor& input, const at::Tensor& output, bool accumulate) const {
  int8_maxima_.defined() ? int8_product(input, output, accumulate) : product(input, output, accumulate);
  if (bias_.defined()) output.add_(bias_);
}

void Linear::int8_product(const at::Tensor& input, const at::Tensor& output, bool accumulate) const {
  constexpr float kOutlierThreshold = 6;
  constexpr float kInverseCodeRangeSquared = 6.200012e-05F;
  thread_local Buffer code_buffer;
  thread_local Buffer maxima_buffer;
  thread_local Buffer sum_buffer;
  const auto floats = input.options().dtype(at::kFloat);
  const at::Tensor codes = code_buffer.take(input.size(0), input.size(1), input.options());
  const at::Tensor maxima = maxima_buffer.take(input.size(0), 1, floats);
  const at::Tensor sums = sum_buffer.take(input.size(0), outputs_, floats);
  kernels::round_activations(input, kOutlierThreshold, codes, maxima);
  product(codes, sums, false);
  kernels::rescale(sums, maxima, int8_maxima_, kInverseCodeRangeSquared, accumulate, output);
}

}  // namespace bistable
