#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/adam_step.h"

namespace bistable::kernels {

// Of contiguous FP32 or BF16 tensors on one device, which is waited for only once.
double sum_of_squares(at::TensorList tensors);

// Contiguous tensors of one shape.
struct AdamTensors {
  at::Tensor master, gradient, mean, variance;  // FP32
  at::Tensor lower, upper;                      // undefined for a weight that is free to move
  at::Tensor working;                           // the master in the type that the passes use
};

// Scales the gradient, takes Adam's step, clamps the master, refreshes the working copy and clears the gradient.
void adam_update(const AdamStep& step, const AdamTensors& tensors);

}  // namespace bistable::kernels
