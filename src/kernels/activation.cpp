#include "kernels/activation.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include "kernels/cpu/bodies.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {

void rotate(const at::Tensor& heads, const at::Tensor& angles, float direction) {
  if (is_tuned(heads)) return cpu::rotate(matrix_of(heads), matrix_of(angles), direction);
  if (takes_gpu_body(heads, Kernel::kActivations))
    return run(heads, gpu::Rotate{matrix_of(heads), matrix_of(angles), direction});
  const auto halves = heads.to(at::kFloat).unflatten(1, {-1, angles.size(1)}).chunk(2, 2);
  const auto turn = angles.unsqueeze(1).chunk(2, 2);
  const at::Tensor& cosine = turn[0];
  const at::Tensor sine = turn[1] * direction;
  heads.copy_(at::cat({halves[0] * cosine - halves[1] * sine, halves[1] * cosine + halves[0] * sine}, 2).flatten(1));
}

void swiglu(const at::Tensor& gate_up, const at::Tensor& output) {
  if (is_tuned(gate_up)) return cpu::swiglu(matrix_of(gate_up), matrix_of(output));
  if (takes_gpu_body(gate_up, Kernel::kActivations))
    return run(gate_up, gpu::Swiglu{matrix_of(gate_up), matrix_of(output)});
  const auto halves = gate_up.to(at::kFloat).chunk(2, 1);
  output.copy_(halves[0] * halves[0].sigmoid() * halves[1]);
}

void swiglu_backward(const at::Tensor& gate_up, const at::Tensor& d_output) {
  if (is_tuned(gate_up)) return cpu::swiglu_backward(matrix_of(gate_up), matrix_of(d_output));
  if (takes_gpu_body(gate_up, Kernel::kActivations))
    return run(gate_up, gpu::SwigluBackward{matrix_of(gate_up), matrix_of(d_output)});
  const auto halves = gate_up.to(at::kFloat).chunk(2, 1);
  const at::Tensor open = halves[0].sigmoid();
  const at::Tensor silu = halves[0] * open;
  const at::Tensor output = silu * halves[1];
  gate_up.copy_(at::cat({d_output * halves[1] * (open + silu * (1 - open)), d_output * silu}, 1));
  d_output.copy_(output);
}

}  // namespace bistable::kernels
