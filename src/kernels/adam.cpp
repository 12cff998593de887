#include "kernels/adam.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

#include "kernels/cpu/bodies.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

cpu::Matrix flat(const at::Tensor& tensor) { return matrix_of(tensor.defined() ? tensor.view(-1) : tensor); }

}  // namespace

double sum_of_squares(at::TensorList tensors) {
  double sum = 0;
  std::vector<at::Tensor> pending;
  for (const at::Tensor& values : tensors) {
    if (is_tuned(values)) {
      sum += cpu::sum_of_squares(flat(values));
    } else {
      pending.push_back(values.to(at::kFloat).square().sum());
    }
  }
  return pending.empty() ? sum : at::stack(pending).sum(at::kDouble).item<double>();
}

void adam_update(const AdamStep& step, const AdamTensors& tensors) {
  const auto& [master, gradient, mean, variance, lower, upper, working] = tensors;
  if (is_tuned(master)) {
    return cpu::adam_update(step, flat(master), flat(gradient), flat(mean), flat(variance), flat(lower), flat(upper),
                            flat(working));
  }
  gradient.mul_(step.gradient_scale);
  mean.mul_(step.beta1).add_(gradient, 1 - step.beta1);
  variance.mul_(step.beta2).addcmul_(gradient, gradient, 1 - step.beta2);
  master.addcdiv_(mean, variance.sqrt() * step.inverse_correction + step.epsilon, -step.step_size);
  if (lower.defined()) master.clamp_(lower, upper);
  working.copy_(master);
  gradient.zero_();
}

}  // namespace bistable::kernels
