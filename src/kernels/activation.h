#pragma once

#include <ATen/core/Tensor.h>

namespace bistable::kernels {

// Rotary position embedding, in place, of each head in `heads` [rows, count × size]. A row of `angles` (FP32) holds
// size/2 cosines and then as many sines. Direction -1 turns back, which is the backward pass.
void rotate(const at::Tensor& heads, const at::Tensor& angles, float direction = 1);

// silu(gate) × up, from the two halves of each row.
void swiglu(const at::Tensor& gate_up, const at::Tensor& output);

// Replaces `gate_up` with its gradient, and `d_output` with the output, which the forward pass need not keep.
void swiglu_backward(const at::Tensor& gate_up, const at::Tensor& d_output);

}  // namespace bistable::kernels
