#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/token_tree.h"

namespace bistable::gpu {

// libtorch's FlashAttention, in BF16. Each run is a sequence of its own, whose keys are gathered from its ancestors.
class FlashAttention {
 public:
  FlashAttention(const TokenTree& tree, Heads heads, at::Device device);

  // False also where the gathered keys would dwarf the tree.
  static bool suits(const TokenTree& tree, Heads heads);

  void forward(const at::Tensor& queries, const at::Tensor& keys_values, const at::Tensor& output) const;
  void backward(const at::Tensor& qkv, const at::Tensor& d_output, const at::Tensor& d_qkv) const;

 private:
  struct Attended;
  [[nodiscard]] Attended attend(const at::Tensor& queries, const at::Tensor& keys_values) const;

  Heads heads_;
  at::Tensor slots_, query_starts_, key_starts_;
  int64_t most_queries_ = 0, most_keys_ = 0;
  std::optional<int64_t> reach_back_, reach_forward_;
};

}  // namespace bistable::gpu
