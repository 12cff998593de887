#include "kernels/adam.h"

#include <ATen/TensorOperators.h>

#include "kernels/cpu/bodies.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

cpu::Matrix flat(const at::Tensor& tensor) { return matrix_of(tensor.defined() ? tensor.view(-1) : tensor); }

}  // namespace

double sum_of_squares(const at::Tensor& values) {
  if (is_tuned(values)) return cpu::sum_of_squares(flat(values));
  return values.to(at::kFloat).square().sum().item<double>();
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
  if (lower.defined()) master.clamp_(lower.to(at::kFloat), upper.to(at::kFloat));
  working.copy_(master);
  gradient.zero_();
}

}  // namespace bistable::kernels
