#include "model/decoder.h"

#include "kernels/device.h"

namespace bistable {
namespace {

int64_t kept_bytes_per_token(const Architecture& model, at::ScalarType type, int64_t recomputed) {
  return ((model.layers - recomputed) * LayerRecord::bytes_per_token(model, type)) + (recomputed * model.hidden * 4);
}

}  // namespace

int64_t Decoder::bytes_per_token(const Architecture& model, const at::TensorOptions& options, int64_t recomputed) {
  const at::ScalarType type = options.dtype().toScalarType();
  // Streams, scratch memory and attention's own come to less than two records.
  return kept_bytes_per_token(model, type, recomputed) + (2 * LayerRecord::bytes_per_token(model, type)) +
         Head::bytes_per_token(model, options);
}

void Decoder::share_out_memory(const Pass& pass, Keep keep) {
  const Architecture& model = pass.model;
  const at::ScalarType type = pass.options.dtype().toScalarType();
  const int64_t per_token = keep == Keep::kForBackward ? kept_bytes_per_token(model, type, recomputed_)
                                                       : LayerRecord::bytes_per_token(model, type);
  records_.clear();
  inputs_.clear();
  arena_.reset(pass.tree.rows() * per_token, model.layers * LayerRecord::kMostMatrices, pass.options.device());
  while (std::ssize(records_) < model.layers - recomputed_) records_.emplace_back(pass, arena_);
  while (keep == Keep::kForBackward && std::ssize(inputs_) < recomputed_)
    inputs_.push_back(arena_.take(pass.tree.rows(), model.hidden, at::kFloat));
}

at::Tensor Decoder::first_layers(int64_t count, const Pass& pass, Keep keep, int64_t recomputed) {
  const Architecture& model = pass.model;
  recomputed_ = keep == Keep::kForBackward ? recomputed : model.layers - 1;
  share_out_memory(pass, keep);
  at::Tensor residual = residual_.take(pass.tree.rows(), model.hidden, pass.options.dtype(at::kFloat));
  weights_.embed(pass.tree.tokens, residual);
  for (int64_t index = 0; index < count; ++index) {
    if (index < std::ssize(inputs_)) inputs_[index].copy_(residual);
    layer_forward(pass, index, weights_.layer(index), residual, record_of(index), scratch_);
  }
  return residual;
}

at::Tensor Decoder::forward(const Pass& pass, Keep keep, int64_t recomputed) {
  return first_layers(pass.model.layers, pass, keep, recomputed);
}

at::Tensor Decoder::forward_to(const std::vector<int64_t>& wanted, const Pass& pass) {
  const int64_t last = pass.model.layers - 1;
  at::Tensor residual = first_layers(last, pass, Keep::kNothing, 0);
  layer_forward_at(wanted, pass, last, weights_.layer(last), residual, record_of(last), scratch_);
  return residual;
}

void Decoder::backward(const Pass& pass, const at::Tensor& loss_weights, GradientSink& sink) {
  const Architecture& model = pass.model;
  const StreamGradient stream{residual_.take(pass.tree.rows(), model.hidden, pass.options.dtype(at::kFloat)).zero_(),
                              rounded_.take(pass.tree.rows(), model.hidden, pass.options)};
  head_.backward(loss_weights, stream.exact, sink);
  stream.rounded.copy_(stream.exact);
  for (int64_t index = model.layers - 1; index >= 0; --index) {
    const LayerWeights weights = weights_.layer(index);
    if (index < recomputed_) record_layer(pass, index, weights, inputs_[index], record_of(index), scratch_);
    layer_backward(pass, index, weights, stream, record_of(index), scratch_, sink);
  }
  const at::Device device = pass.options.device();
  for (int64_t tile = 0; const auto& [places, rows] : weights_.tiles().sort_out(pass.tree.tokens)) {
    const at::Tensor d_tile = sink.gradient({Role::kEmbedding, tile++});
    if (d_tile.defined() && !rows.empty())
      d_tile.index_add_(0, to_tensor(rows, device), stream.exact.index_select(0, to_tensor(places, device)));
  }
}

}  // namespace bistable
