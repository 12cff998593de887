#include "kernels/gpu/flash_attention.h"

#include <ATen/ops/_flash_attention_backward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/cat.h>

#include "kernels/device.h"

namespace bistable::gpu {

struct FlashAttention::Attended {
  at::Tensor queries, keys, values, output = {}, log_sums = {}, seed = {}, offset = {};
};

bool FlashAttention::suits(const TokenTree& tree, Heads heads) {
  constexpr int64_t kFewKeys = int64_t{1} << 17;
  int64_t keys = 0;
  for (const Run& run : tree.runs) keys += run.length > 0 ? run.context() : 0;
  return !tree.decoding && heads.size % 8 == 0 && heads.size <= 256 && keys <= kFewKeys + (8 * tree.rows());
}

FlashAttention::FlashAttention(const TokenTree& tree, Heads heads, at::Device device) : heads_(heads) {
  std::vector<int64_t> slots;
  std::vector<int32_t> query_starts{0};
  std::vector<int32_t> key_starts{0};
  for (const Run& run : tree.runs) {
    if (run.length == 0) continue;
    TORCH_INTERNAL_ASSERT(run.row == query_starts.back());
    slots.resize(slots.size() + run.context());
    tree.for_each_key(run, [&](int64_t position, int64_t slot) { slots[key_starts.back() + position] = slot; });
    query_starts.push_back(static_cast<int32_t>(run.row + run.length));
    key_starts.push_back(static_cast<int32_t>(slots.size()));
    most_queries_ = std::max(most_queries_, run.length);
    most_keys_ = std::max(most_keys_, run.context());
  }
  slots_ = to_tensor(slots, device);
  query_starts_ = to_tensor(query_starts, device);
  key_starts_ = to_tensor(key_starts, device);
  if (heads.window == 0 || heads.window >= most_keys_) return;
  reach_back_ = heads.window - 1;
  reach_forward_ = 0;
}

// Its causal rule lines up a sequence's last query with its last key, which is what a run needs.
FlashAttention::Attended FlashAttention::attend(const at::Tensor& queries, const at::Tensor& keys_values) const {
  const auto gathered = keys_values.index_select(0, slots_).view({slots_.size(0), -1, heads_.size}).chunk(2, 1);
  Attended all{queries.unflatten(1, {-1, heads_.size}), gathered[0], gathered[1]};
  std::tie(all.output, all.log_sums, all.seed, all.offset, std::ignore) = at::_flash_attention_forward(
      all.queries, all.keys, all.values, query_starts_, key_starts_, most_queries_, most_keys_, /*dropout_p=*/0,
      /*is_causal=*/true, /*return_debug_mask=*/false, std::nullopt, reach_back_, reach_forward_);
  return all;
}

void FlashAttention::forward(const at::Tensor& queries, const at::Tensor& keys_values, const at::Tensor& output) const {
  output.unflatten(1, {-1, heads_.size}).copy_(attend(queries, keys_values).output);
}

void FlashAttention::backward(const at::Tensor& qkv, const at::Tensor& d_output, const at::Tensor& d_qkv) const {
  const auto inputs = qkv.tensor_split(at::IntArrayRef{heads_.query_width()}, 1);
  const auto gradients = d_qkv.tensor_split(at::IntArrayRef{heads_.query_width()}, 1);
  const Attended all = attend(inputs[0], inputs[1]);
  const auto [d_queries, d_keys, d_values] = at::_flash_attention_backward(
      d_output.unflatten(1, {-1, heads_.size}), all.queries, all.keys, all.values, all.output, all.log_sums,
      query_starts_, key_starts_, most_queries_, most_keys_, /*dropout_p=*/0, /*is_causal=*/true, all.seed, all.offset,
      std::nullopt, reach_back_, reach_forward_);
  gradients[0].unflatten(1, {-1, heads_.size}).copy_(d_queries);
  const at::Tensor shares = at::cat({d_keys, d_values}, 1).flatten(1).to(at::kFloat);
  gradients[1].copy_(shares.new_zeros(gradients[1].sizes()).index_add_(0, slots_, shares));
}

}  // namespace bistable::gpu
