#include "kernels/attention.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "kernels/cpu/bodies.h"
#include "kernels/device.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

Attention::Bundle make_bundle(const TokenTree& tree, std::span<const Run* const> runs, int64_t keys, int64_t window,
                              at::Device device) {
  const int64_t count = std::ssize(runs);
  const int64_t tokens = runs.front()->length;
  std::vector<int64_t> rows;
  std::vector<int64_t> positions;
  std::vector<uint8_t> repeated;
  std::vector<int64_t> slots(count * keys);
  for (int64_t* seen = slots.data(); const Run* run : runs) {
    for (int64_t i = 0; i < tokens; ++i) {
      const int64_t token = std::min(i, run->length - 1);
      rows.push_back(run->row + token);
      positions.push_back(run->position + run->past + token);
      repeated.push_back(token == i ? 0 : 1);
    }
    tree.for_each_key(*run, [&](int64_t position, int64_t slot) { seen[position] = slot; });
    std::fill(seen + run->context(), seen + keys, seen[0]);
    seen += keys;
  }
  const at::Tensor last_seen = to_tensor(positions, device).view({count, 1, 1, tokens, 1});
  const at::Tensor distance = last_seen - at::arange(keys, last_seen.options());
  return {to_tensor(rows, device).view({count, tokens}),
          to_tensor(repeated, device).view({count, tokens}).to(at::kBool), to_tensor(slots, device).view({count, keys}),
          (distance < 0).logical_or(distance >= (window > 0 ? window : keys))};
}

// The chosen rows of a matrix in FP32, as [runs, heads, group × tokens, size].
at::Tensor by_head(const at::Tensor& matrix, const at::Tensor& rows, int64_t heads, int64_t size) {
  const at::Tensor chosen = matrix.index_select(0, rows.flatten()).view({rows.size(0), rows.size(1), heads, -1, size});
  return chosen.permute({0, 2, 3, 1, 4}).to(at::kFloat, false, true, at::MemoryFormat::Contiguous).flatten(2, 3);
}

// The way back: a row for each of `rows`.
at::Tensor by_row(const at::Tensor& heads, const at::Tensor& rows) {
  return heads.unflatten(2, {-1, rows.size(1)}).permute({0, 3, 1, 2, 4}).reshape({rows.numel(), -1});
}

struct Attended {
  double scale;
  at::Tensor queries, keys, values, weights;

  Attended(const Attention::Bundle& bundle, Heads heads, const at::Tensor& all_queries, const at::Tensor& keys_values)
      : scale(1 / std::sqrt(static_cast<double>(heads.size))),
        queries(by_head(all_queries, bundle.rows, heads.keys, heads.size).mul_(scale)),
        keys(by_head(keys_values.narrow(1, 0, heads.key_width()), bundle.slots, heads.keys, heads.size)),
        values(by_head(keys_values.narrow(1, heads.key_width(), heads.key_width()), bundle.slots, heads.keys,
                       heads.size)) {
    const at::Tensor scores = queries.matmul(keys.mT());
    scores.unflatten(2, {heads.group(), -1}).masked_fill_(bundle.unseen, -std::numeric_limits<float>::infinity());
    weights = scores.softmax(-1);
  }
};

}  // namespace

const std::vector<Attention::Bundle>& Attention::bundles(at::Device device) const {
  if (!bundles_.empty()) return bundles_;
  constexpr int64_t kValuesPerHead = int64_t{1} << 22;
  std::vector<const Run*> runs;
  for (const Run& run : tree_.runs) {
    if (run.length > 0) runs.push_back(&run);
  }
  std::ranges::stable_sort(runs, std::greater(), &Run::length);
  for (std::span<const Run* const> rest = runs; !rest.empty();) {
    const int64_t width = std::max(rest.front()->length, heads_.size);
    int64_t keys = rest.front()->context();
    int64_t count = 1;
    while (count < std::ssize(rest) && (count + 1) * width * std::max(keys, rest[count]->context()) <= kValuesPerHead) {
      keys = std::max(keys, rest[count++]->context());
    }
    bundles_.push_back(make_bundle(tree_, rest.first(count), keys, heads_.window, device));
    rest = rest.subspan(count);
  }
  return bundles_;
}

const gpu::FlashAttention* Attention::flash(const at::Tensor& queries) const {
  if (!flash_ && queries.is_cuda() && queries.scalar_type() == at::kBFloat16 &&
      takes_gpu_body(queries, Kernel::kFlashAttention) && gpu::FlashAttention::suits(tree_, heads_))
    flash_.emplace(tree_, heads_, queries.device());
  return flash_ ? &*flash_ : nullptr;
}

void Attention::walk_tree(const at::Tensor& queries, const at::Tensor& keys_values, const at::Tensor& output) const {
  if (!runs_.defined()) {
    std::vector<int64_t> run_of_row(tree_.rows());
    for (int64_t index = 0; const Run& run : tree_.runs)
      std::fill_n(run_of_row.data() + (run.length > 0 ? run.row : 0), run.length, index++);
    run_of_row_ = to_tensor(run_of_row, queries.device());
    const auto bytes = static_cast<int64_t>(tree_.runs.size() * sizeof(Run));
    runs_ = send_to(queries.device(), at::from_blob(const_cast<Run*>(tree_.runs.data()), {bytes}, at::kByte));
  }
  run(queries,
      gpu::TreeAttention{static_cast<const Run*>(runs_.const_data_ptr()), run_of_row_.const_data_ptr<int64_t>(), heads_,
                         matrix_of(queries), matrix_of(keys_values), matrix_of(output)});
}

void Attention::forward(const at::Tensor& queries, const at::Tensor& keys_values, const at::Tensor& output) const {
  if (is_tuned(queries)) {
    const auto body = tree_.decoding ? cpu::decoding_attention : cpu::attention;
    return body(tree_, heads_, matrix_of(queries), matrix_of(keys_values), matrix_of(output));
  }
  if (const gpu::FlashAttention* body = flash(queries)) return body->forward(queries, keys_values, output);
  if (takes_gpu_body(queries, Kernel::kAttention) && heads_.size <= gpu::TreeAttention::kWidestHead)
    return walk_tree(queries, keys_values, output);
  for (const Bundle& bundle : bundles(queries.device())) {
    const Attended attended(bundle, heads_, queries, keys_values);
    output.index_copy_(0, bundle.rows.flatten(),
                       by_row(attended.weights.matmul(attended.values), bundle.rows).to(output.dtype()));
  }
}

void Attention::backward(const at::Tensor& qkv, const at::Tensor& d_output, const at::Tensor& d_qkv) const {
  if (is_tuned(qkv))
    return cpu::attention_backward(tree_, heads_, matrix_of(qkv), matrix_of(d_output), matrix_of(d_qkv));
  if (const gpu::FlashAttention* body = flash(qkv)) return body->backward(qkv, d_output, d_qkv);
  const auto inputs = qkv.tensor_split(at::IntArrayRef{heads_.query_width()}, 1);
  const at::Tensor sums = at::zeros(qkv.sizes(), qkv.options().dtype(at::kFloat));
  const auto gradients = sums.tensor_split(at::IntArrayRef{heads_.query_width()}, 1);
  for (const Bundle& bundle : bundles(qkv.device())) {
    const Attended attended(bundle, heads_, inputs[0], inputs[1]);
    const at::Tensor incoming = by_head(d_output, bundle.rows, heads_.keys, heads_.size);
    incoming.unflatten(2, {heads_.group(), -1})
        .masked_fill_(bundle.repeated.view({bundle.rows.size(0), 1, 1, -1, 1}), 0);
    const at::Tensor d_weights = incoming.matmul(attended.values.mT());
    const at::Tensor d_scores = attended.weights * (d_weights - (d_weights * attended.weights).sum(-1, true));
    gradients[0].index_add_(0, bundle.rows.flatten(), by_row(d_scores.matmul(attended.keys), bundle.rows),
                            attended.scale);
    const at::Tensor shares =
        at::cat({d_scores.mT().matmul(attended.queries), attended.weights.mT().matmul(incoming)}, 1);
    gradients[1].index_add_(0, bundle.slots.flatten(), by_row(shares, bundle.slots));
  }
  d_qkv.copy_(sums);
}

}  // namespace bistable::kernels
