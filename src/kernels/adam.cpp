#include "kernels/adam.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/scalar_tensor.h>

#include "kernels/cpu/bodies.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

Matrix flat(const at::Tensor& tensor) { return matrix_of(tensor.defined() ? tensor.view(-1) : tensor); }

}  // namespace

at::Tensor sum_of_squares(const at::Tensor& values) {
  if (is_tuned(values)) return at::scalar_tensor(cpu::sum_of_squares(flat(values)), at::kDouble);
  if (!takes_gpu_body(values, Kernel::kAdam)) return values.to(at::kFloat).square().sum().to(at::kDouble);
  gpu::SumsOfSquares job{flat(values), nullptr};
  const at::Tensor sums = values.new_empty({job.tasks()}, at::kFloat);
  job.sums = sums.data_ptr<float>();
  run(values, job);
  return sums.sum(at::kDouble);
}

void adam_update(const AdamStep& step, const at::Tensor& gradient_scale, const AdamTensors& tensors) {
  const auto& [master, gradient, mean, variance, lower, upper, working] = tensors;
  if (is_tuned(master)) {
    return cpu::adam_update(step, gradient_scale.item<float>(), flat(master), flat(gradient), flat(mean),
                            flat(variance), flat(lower), flat(upper), flat(working));
  }
  if (takes_gpu_body(master, Kernel::kAdam))
    return run(master, gpu::AdamUpdate{step, gradient_scale.const_data_ptr<float>(), flat(master), flat(gradient),
                                       flat(mean), flat(variance), flat(lower), flat(upper), flat(working)});
  gradient.mul_(gradient_scale);
  mean.mul_(step.beta1).add_(gradient, 1 - step.beta1);
  variance.mul_(step.beta2).addcmul_(gradient, gradient, 1 - step.beta2);
  master.addcdiv_(mean, variance.sqrt() * step.inverse_correction + step.epsilon, -step.step_size);
  if (lower.defined()) master.clamp_(lower, upper);
  working.copy_(master);
  gradient.zero_();
}

}  // namespace bistable::kernels
