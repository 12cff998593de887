#pragma once

#include "kernels/norm.h"

namespace bistable {

// A norm over each head of the queries, or of the keys, as Qwen3 has it. Both passes work in place.
class HeadNorm {
 public:
  HeadNorm() = default;
  explicit HeadNorm(kernels::NormRecord room) : record_(std::move(room)) {}

  void forward(const at::Tensor& heads, const at::Tensor& gain, float epsilon) const;
  // Adds to `d_gain`, if that is defined.
  void backward(const at::Tensor& d_heads, const at::Tensor& gain, const at::Tensor& d_gain) const;

 private:
  kernels::NormRecord record_;
};

}  // namespace bistable
