#include "kernels/attention.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <limits>

#include "kernels/cpu/bodies.h"
#include "kernels/device.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

// A run's rows as [key heads, group, tokens, size].
at::Tensor by_head(const at::Tensor& matrix, const Run& run, Heads heads) {
  return matrix.narrow(0, run.row, run.length).unflatten(1, {heads.keys, heads.group(), heads.size}).permute({1, 2, 0, 3});
}

struct RunAttention {
  at::Tensor slots, queries, keys, values, weights;
  double scale;

  RunAttention(const TokenTree& tree, const Run& run, Heads heads, const at::Tensor& all_queries,
               const at::Tensor& keys_values)
      : scale(1 / std::sqrt(static_cast<double>(heads.size))) {
    std::vector<int64_t> seen(run.context());
    tree.for_each_key(run, [&](int64_t position, int64_t slot) { seen[position] = slot; });
    slots = to_tensor(seen, keys_values.device());
    const at::Tensor context = keys_values.index_select(0, slots).to(at::kFloat).unflatten(1, {2, heads.keys, 1, heads.size});
    keys = context.select(1, 0).permute({1, 2, 0, 3});
    values = context.select(1, 1).permute({1, 2, 0, 3});
    queries = by_head(all_queries, run, heads).to(at::kFloat) * scale;
    const at::Tensor future = keys.new_full({run.length, run.context()}, -std::numeric_limits<float>::infinity())
                                  .triu(run.position + run.past + 1);
    weights = (queries.matmul(keys.mT()) + future).softmax(-1);
  }
};

}  // namespace

void attention(const TokenTree& tree, Heads heads, const at::Tensor& queries, const at::Tensor& keys_values,
               const at::Tensor& output) {
  if (is_tuned(queries)) {
    const auto body = tree.decoding ? cpu::decoding_attention : cpu::attention;
    return body(tree, heads, matrix_of(queries), matrix_of(keys_values), matrix_of(output));
  }
  for (const Run& run : tree.runs) {
    if (run.length == 0) continue;
    const RunAttention attended(tree, run, heads, queries, keys_values);
    by_head(output, run, heads).copy_(attended.weights.matmul(attended.values));
  }
}

void attention_backward(const TokenTree& tree, Heads heads, const at::Tensor& qkv, const at::Tensor& d_output,
                        const at::Tensor& d_qkv) {
  if (is_tuned(qkv)) return cpu::attention_backward(tree, heads, matrix_of(qkv), matrix_of(d_output), matrix_of(d_qkv));
  const auto inputs = qkv.tensor_split(at::IntArrayRef{heads.query_width()}, 1);
  const auto gradients = d_qkv.tensor_split(at::IntArrayRef{heads.query_width()}, 1);
  const at::Tensor d_keys_values = at::zeros(inputs[1].sizes(), qkv.options().dtype(at::kFloat));
  for (const Run& run : tree.runs) {
    const RunAttention attended(tree, run, heads, inputs[0], inputs[1]);
    const at::Tensor incoming = by_head(d_output, run, heads).to(at::kFloat);
    const at::Tensor d_weights = incoming.matmul(attended.values.mT());
    const at::Tensor d_scores = attended.weights * (d_weights - (d_weights * attended.weights).sum(-1, true));
    by_head(gradients[0], run, heads).copy_(d_scores.matmul(attended.keys) * attended.scale);
    const at::Tensor shares = at::cat({d_scores.mT().matmul(attended.queries), attended.weights.mT().matmul(incoming)});
    d_keys_values.index_add_(0, attended.slots, shares.sum(1).transpose(0, 1).flatten(1));
  }
  gradients[1].copy_(d_keys_values);
}

}  // namespace bistable::kernels
