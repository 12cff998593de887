#include "model/layer.h"

#include <ATen/ops/cat.h>

#include <algorithm>

#include "kernels/activation.h"
#include "kernels/device.h"

namespace bistable {
namespace {

at::Tensor queries_and_keys(const at::Tensor& qkv, Heads heads) {
  return qkv.narrow(1, 0, heads.query_width() + heads.key_width());
}

at::Tensor queries(const at::Tensor& qkv, Heads heads) { return qkv.narrow(1, 0, heads.query_width()); }
at::Tensor keys(const at::Tensor& qkv, Heads heads) { return qkv.narrow(1, heads.query_width(), heads.key_width()); }

void attend(const Pass& pass, int64_t index, const LayerWeights& weights, const at::Tensor& residual,
            const LayerRecord& record, LayerScratch& scratch) {
  const Architecture& model = pass.model;
  const Heads heads = model.heads;
  const at::Tensor normed = scratch.hidden.take(pass.tree.rows(), model.hidden, pass.options);
  kernels::rms_norm(residual, weights.attention_norm, model.norm_epsilon, normed, record.attention_norm);
  weights.qkv.multiply(normed, record.qkv);
  if (model.head_norms) {
    record.query_norm.forward(queries(record.qkv, heads), weights.query_norm, model.norm_epsilon);
    record.key_norm.forward(keys(record.qkv, heads), weights.key_norm, model.norm_epsilon);
  }
  kernels::rotate(queries_and_keys(record.qkv, heads), pass.angles);
  at::Tensor keys_values = record.qkv.narrow(1, heads.query_width(), 2 * heads.key_width());
  if (pass.cache != nullptr) keys_values = pass.cache->store(index, pass.slots, keys_values);
  pass.attention(index).forward(queries(record.qkv, heads), keys_values, record.attended);
}

// From the attention's output to the MLP's gates. From here on, no row depends on another.
void open_mlp(const Pass& pass, const LayerWeights& weights, const at::Tensor& residual, const LayerRecord& record,
              LayerScratch& scratch) {
  weights.attention_out.multiply_add(record.attended, residual);
  const at::Tensor normed = scratch.hidden.take(residual.size(0), pass.model.hidden, pass.options);
  kernels::rms_norm(residual, weights.mlp_norm, pass.model.norm_epsilon, normed, record.mlp_norm);
  weights.gate_up.multiply(normed, record.gate_up);
}

void close_mlp(const Pass& pass, const LayerWeights& weights, const at::Tensor& residual, LayerRecord& record,
               LayerScratch& scratch) {
  record.activated = scratch.intermediate.take(residual.size(0), pass.model.intermediate, pass.options);
  kernels::swiglu(record.gate_up, record.activated);
  weights.down.multiply_add(record.activated, residual);
}

}  // namespace

Pass::Pass(const WeightSource& weights, const TokenTree& token_tree, const KvCache* kv_cache)
    : model(weights.architecture()),
      tree(token_tree),
      cache(kv_cache),
      options(weights.options()),
      full_attention(tree, model.heads),
      windowed_attention(tree, {model.heads.queries, model.heads.keys, model.heads.size, model.window}) {
  std::vector<int64_t> row_slots(tree.rows());
  std::vector<float> positions(tree.rows());
  for (const Run& run : tree.runs) {
    for (int64_t i = 0; i < run.length; ++i) {
      row_slots[run.row + i] = run.slot + run.past + i;
      positions[run.row + i] = static_cast<float>(run.position + run.past + i);
    }
  }
  const at::Device device = options.device();
  slots = to_tensor(row_slots, device);
  const at::Tensor turns = to_tensor(positions, device).outer(to_tensor(model.rope_frequencies(), device));
  angles = at::cat({turns.cos(), turns.sin()}, 1);
}

LayerRecord::LayerRecord(const Pass& pass, Arena& arena) {
  const Architecture& model = pass.model;
  const int64_t rows = pass.tree.rows();
  const at::ScalarType type = pass.options.dtype().toScalarType();
  const auto norm = [&](int64_t count, int64_t width) {
    return kernels::NormRecord{arena.take(rows * count, width, type), arena.take(rows * count, 1, at::kFloat)};
  };
  attention_norm = norm(1, model.hidden);
  mlp_norm = norm(1, model.hidden);
  qkv = arena.take(rows, model.qkv_width(), type);
  attended = arena.take(rows, model.heads.query_width(), type);
  gate_up = arena.take(rows, 2 * model.intermediate, type);
  if (!model.head_norms) return;
  query_norm = HeadNorm(norm(model.heads.queries, model.heads.size));
  key_norm = HeadNorm(norm(model.heads.keys, model.heads.size));
}

int64_t LayerRecord::bytes_per_token(const Architecture& model, at::ScalarType type) {
  const int64_t normed_heads = model.head_norms ? model.heads.queries + model.heads.keys : 0;
  const int64_t values = (2 * model.hidden) + model.qkv_width() + model.heads.query_width() + (2 * model.intermediate) +
                         (normed_heads * model.heads.size);
  return (values * static_cast<int64_t>(at::elementSize(type))) + ((2 + normed_heads) * 4);
}

void record_layer(const Pass& pass, int64_t index, const LayerWeights& weights, const at::Tensor& residual,
                  const LayerRecord& record, LayerScratch& scratch) {
  attend(pass, index, weights, residual, record, scratch);
  open_mlp(pass, weights, residual, record, scratch);
}

void layer_forward(const Pass& pass, int64_t index, const LayerWeights& weights, const at::Tensor& residual,
                   LayerRecord& record, LayerScratch& scratch) {
  record_layer(pass, index, weights, residual, record, scratch);
  close_mlp(pass, weights, residual, record, scratch);
}

void layer_forward_at(std::vector<int64_t> rows, const Pass& pass, int64_t index, const LayerWeights& weights,
                      const at::Tensor& residual, LayerRecord record, LayerScratch& scratch) {
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  if (std::ssize(rows) == pass.tree.rows()) return layer_forward(pass, index, weights, residual, record, scratch);
  attend(pass, index, weights, residual, record, scratch);
  if (rows.empty()) return;
  const at::Tensor places = to_tensor(rows, residual.device());
  const at::Tensor chosen = residual.index_select(0, places);
  record.attended = record.attended.index_select(0, places);
  record.gate_up = record.gate_up.narrow(0, 0, std::ssize(rows));
  record.mlp_norm = {};
  open_mlp(pass, weights, chosen, record, scratch);
  close_mlp(pass, weights, chosen, record, scratch);
  residual.index_copy_(0, places, chosen);
}

void layer_backward(const Pass& pass, int64_t index, const LayerWeights& weights, const StreamGradient& stream,
                    const LayerRecord& record, LayerScratch& scratch, GradientSink& sink) {
  const Architecture& model = pass.model;
  const int64_t rows = pass.tree.rows();
  const at::Tensor normed = scratch.hidden.take(rows, model.hidden, pass.options);
  const at::Tensor activated = scratch.intermediate.take(rows, model.intermediate, pass.options);
  const at::Tensor d_attended = scratch.attended.take(rows, model.heads.query_width(), pass.options);
  const at::Tensor d_qkv = scratch.qkv.take(rows, model.qkv_width(), pass.options);

  const auto weight_gradient = [&](Role role, const at::Tensor& d_output, const at::Tensor& input) {
    const at::Tensor gradient = sink.gradient({role, index});
    if (gradient.defined()) kernels::matmul(d_output.t(), input, gradient, /*accumulate=*/true);
    const at::Tensor d_bias = has_bias(model, role) ? sink.gradient({role, index, true}) : at::Tensor();
    if (d_bias.defined()) d_bias.add_(d_output.sum(0, false, at::kFloat));
  };
  const auto norm_backward = [&](Role role, const at::Tensor& gain, const kernels::NormRecord& norm) {
    kernels::rms_norm_backward(normed, gain, norm, stream.exact, stream.rounded, sink.gradient({role, index}));
  };

  // `activated` and `normed` first hold gradients; the backward kernels then put the values themselves there.
  kernels::matmul(stream.rounded, weights.down.weight(), activated);
  kernels::swiglu_backward(record.gate_up, activated);
  const at::Tensor& d_gate_up = record.gate_up;
  weight_gradient(Role::kDown, stream.rounded, activated);
  kernels::matmul(d_gate_up, weights.gate_up.weight(), normed);
  norm_backward(Role::kMlpNorm, weights.mlp_norm, record.mlp_norm);
  weight_gradient(Role::kGateUp, d_gate_up, normed);

  kernels::matmul(stream.rounded, weights.attention_out.weight(), d_attended);
  weight_gradient(Role::kAttentionOut, stream.rounded, record.attended);
  pass.attention(index).backward(record.qkv, d_attended, d_qkv);
  kernels::rotate(queries_and_keys(d_qkv, model.heads), pass.angles, -1);
  if (model.head_norms) {
    record.query_norm.backward(queries(d_qkv, model.heads), weights.query_norm,
                               sink.gradient({Role::kQueryNorm, index}));
    record.key_norm.backward(keys(d_qkv, model.heads), weights.key_norm, sink.gradient({Role::kKeyNorm, index}));
  }
  kernels::matmul(d_qkv, weights.qkv.weight(), normed);
  norm_backward(Role::kAttentionNorm, weights.attention_norm, record.attention_norm);
  weight_gradient(Role::kQkv, d_qkv, normed);
}

}  // namespace bistable
