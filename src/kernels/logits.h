#pragma once

#include <ATen/core/Tensor.h>

// Logits are FP32. A tile holds those of the tokens from `first_token` on, so that the whole matrix never exists.
namespace bistable::kernels {

// Folds a tile into each row's log-sum-exp, and notes the logit of each target that lies in it.
void score_tile(const at::Tensor& logits, int64_t first_token, const at::Tensor& targets, const at::Tensor& log_sums,
                const at::Tensor& target_logits);

// The gradient in a tile of Σ weight × cross-entropy, given each row's finished log-sum-exp.
void softmax_gradient(const at::Tensor& logits, int64_t first_token, const at::Tensor& targets,
                      const at::Tensor& log_sums, const at::Tensor& weights, const at::Tensor& d_logits);

// The first column that holds each row's greatest value, or -1 for a row that is not all finite.
at::Tensor greatest(const at::Tensor& logits);

}  // namespace bistable::kernels
