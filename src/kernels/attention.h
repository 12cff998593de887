#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/token_tree.h"

namespace bistable::kernels {

// Grouped-query attention that follows the tree's runs. `queries` and `output` have a row for each token;
// `keys_values` has one for each slot, with every key head and then every value head.
void attention(const TokenTree& tree, Heads heads, const at::Tensor& queries, const at::Tensor& keys_values,
               const at::Tensor& output);

// For a tree with no past, whose slots are its rows. A row of `qkv` holds queries, keys and values.
void attention_backward(const TokenTree& tree, Heads heads, const at::Tensor& qkv, const at::Tensor& d_output,
                        const at::Tensor& d_qkv);

}  // namespace bistable::kernels
