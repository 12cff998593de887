#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/adam_step.h"

namespace bistable::kernels {

// Of a contiguous FP32 or BF16 tensor: one double, on its device.
at::Tensor sum_of_squares(const at::Tensor& values);

// Contiguous tensors of one shape.
struct AdamTensors {
  at::Tensor master, gradient, mean, variance;  // FP32
  at::Tensor lower, upper;                      // undefined for a weight that is free to move
  at::Tensor working;                           // the master in the type that the passes use
};

// Scales the gradient, takes Adam's step, clamps the master, refreshes the working copy and clears the gradient.
// The scale is one FP32 value on their device, so the host need not wait for it.
void adam_update(const AdamStep& step, const at::Tensor& gradient_scale, const AdamTensors& tensors);

}  // namespace bistable::kernels
