#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "kernels/gpu/flash_attention.h"
#include "kernels/token_tree.h"

namespace bistable::kernels {

// Grouped-query attention that follows a tree's runs. One object serves every layer of a pass.
class Attention {
 public:
  Attention(const TokenTree& tree, Heads heads) : tree_(tree), heads_(heads) {}

  // `queries` and `output` have a row for each token; `keys_values` has one for each slot, with every key head and
  // then every value head.
  void forward(const at::Tensor& queries, const at::Tensor& keys_values, const at::Tensor& output) const;

  // For a tree with no past, whose slots are its rows. A row of `qkv` holds queries, keys and values.
  void backward(const at::Tensor& qkv, const at::Tensor& d_output, const at::Tensor& d_qkv) const;

  // Runs of like length, which the ATen definition takes together. Short ones repeat their last token and first key.
  struct Bundle {
    at::Tensor rows;      // [runs, tokens]
    at::Tensor repeated;  // [runs, tokens]
    at::Tensor slots;     // [runs, keys]
    at::Tensor unseen;    // [runs, 1, 1, tokens, keys]
  };

 private:
  const std::vector<Bundle>& bundles(at::Device device) const;
  // Null if it does not suit.
  const gpu::FlashAttention* flash(const at::Tensor& queries) const;
  void walk_tree(const at::Tensor& queries, const at::Tensor& keys_values, const at::Tensor& output) const;

  const TokenTree& tree_;
  Heads heads_;
  mutable std::vector<Bundle> bundles_;
  mutable std::optional<gpu::FlashAttention> flash_;
  mutable at::Tensor runs_, run_of_row_;
};

}  // namespace bistable::kernels
