#pragma once

#include <ATen/core/Tensor.h>

namespace bistable::kernels {

// What the backward pass needs of a norm. With undefined tensors, nothing is kept.
struct NormRecord {
  at::Tensor unit;         // [rows, width]: the input over its root mean square
  at::Tensor inverse_rms;  // [rows, 1], FP32
};

void rms_norm(const at::Tensor& input, const at::Tensor& gain, float epsilon, const at::Tensor& output,
              const NormRecord& record);

// Adds the input's gradient to `d_residual` (FP32) and copies the sum to `d_rounded`. Adds the gain's to `d_gain`, if
// that is defined. Replaces `d_output` with the norm's output, which the forward pass therefore need not keep.
void rms_norm_backward(const at::Tensor& d_output, const at::Tensor& gain, const NormRecord& record,
                       const at::Tensor& d_residual, const at::Tensor& d_rounded, const at::Tensor& d_gain);

}  // namespace bistable::kernels
