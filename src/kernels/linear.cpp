#include "kernels/linear.h"

#include <ATen/ops/addmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/mm.h>

#include <algorithm>

#include "kernels/cpu/matmul.h"
#include "kernels/dispatch.h"
#include "kernels/rounding.h"

namespace bistable {
namespace {

bool takes_own_product(const at::Tensor& weight, at::ScalarType type) {
  return kernels::is_tuned(weight) && !cpu::onednn::suits(type);
}

}  // namespace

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

Linear Linear::stored(const at::Tensor& weight, at::ScalarType type) {
  const bool is_exact = weight.scalar_type() == type || weight.scalar_type() == at::kBFloat16;
  const bool in_place = is_exact && takes_own_product(weight, type);
  Linear linear(in_place ? weight : weight.to(type));
  linear.in_place_ = in_place;
  return linear;
}

Linear Linear::int8(const at::Tensor& codes, at::Tensor row_maxima) {
  // BF16 holds every code exactly, so one product serves the integers and the outliers, on any processor.
  Linear linear(codes.to(at::kBFloat16));
  linear.int8_maxima_ = std::move(row_maxima);
  return linear;
}

Linear Linear::stack(const std::vector<Linear>& parts) {
  if (parts.size() == 1) return parts.front();
  Linear whole;
  whole.in_place_ = std::ranges::all_of(parts, &Linear::in_place_);
  std::vector<at::Tensor> maxima;
  for (const Linear& part : parts) {
    whole.parts_.push_back(part.weight());
    whole.outputs_ += part.outputs_;
    if (part.int8_maxima_.defined()) maxima.push_back(part.int8_maxima_);
  }
  TORCH_INTERNAL_ASSERT(maxima.empty() || maxima.size() == parts.size());
  if (!takes_own_product(whole.weight(), whole.weight().scalar_type())) whole.parts_ = {at::cat(whole.parts_)};
  if (!maxima.empty()) whole.int8_maxima_ = at::cat(maxima);
  return whole;
}

void Linear::prepack(Slab& room) {
  if (packed_ || !kernels::is_tuned(weight())) return;
  packed_ = cpu::pack(parts_, room);
  parts_.clear();
  in_place_ = false;
}

void Linear::product(const at::Tensor& input, const at::Tensor& output, bool accumulate) const {
  if (packed_) return cpu::matmul(input, *packed_, output, accumulate);
  if (parts_.size() > 1) return cpu::multiply_by_weights(input, parts_, output, accumulate);
  kernels::matmul(input, weight().t(), output, accumulate);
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
