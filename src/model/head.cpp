#include "model/head.h"

#include <ATen/ops/index_select.h>

#include <limits>

#include "kernels/device.h"
#include "kernels/logits.h"

namespace bistable {

at::Tensor Head::floats(Buffer& buffer, int64_t columns) const {
  return buffer.take(rows_.size(0), columns, source_.options().dtype(at::kFloat));
}

at::Tensor Head::activations(Buffer& buffer, int64_t columns) const {
  return buffer.take(rows_.size(0), columns, source_.options());
}

void Head::normalize(const at::Tensor& residual, const std::vector<int64_t>& rows, const at::Tensor& gain) {
  const Architecture& model = source_.architecture();
  rows_ = to_tensor(rows, residual.device());
  at::Tensor selected = floats(buffers_.selected, model.hidden);
  at::index_select_out(selected, residual, 0, rows_);
  normed_ = activations(buffers_.normed, model.hidden);
  norm_ = {activations(buffers_.unit, model.hidden), floats(buffers_.inverse_rms, 1)};
  kernels::rms_norm(selected, gain, model.norm_epsilon, normed_, norm_);
}

at::Tensor Head::tile_logits(const Linear& tile, Buffer& buffer) {
  at::Tensor logits = floats(buffer, tile.outputs());
  tile.multiply(normed_, logits);
  return logits;
}

at::Tensor Head::logits(const at::Tensor& residual, const std::vector<int64_t>& rows) {
  const HeadWeights head = source_.head();
  normalize(residual, rows, head.norm);
  at::Tensor logits = floats(buffers_.logits, source_.architecture().vocabulary);
  for (int64_t first = 0; const Linear& tile : head.tiles) {
    tile.multiply(normed_, logits.narrow(1, first, tile.outputs()));
    first += tile.outputs();
  }
  return logits;
}

std::vector<float> Head::losses(const at::Tensor& residual, const std::vector<int64_t>& rows,
                                const std::vector<int64_t>& targets, Keep keep) {
  // The backward pass computes again the tiles that do not fit.
  constexpr size_t kMostKeptLogits = size_t{1} << 27;
  const HeadWeights head = source_.head();
  normalize(residual, rows, head.norm);
  targets_ = to_tensor(targets, residual.device());
  log_sums_ = floats(buffers_.log_sums, 1).view(-1).fill_(-std::numeric_limits<float>::infinity());
  const at::Tensor target_logits = floats(buffers_.target_logits, 1).view(-1);
  kept_tiles_ = keep == Keep::kForBackward ? kMostKeptLogits / (rows.size() * kHeadTileTokens) : 0;
  kept_logits_.resize(head.tiles.size());
  for (size_t i = 0; i < head.tiles.size(); ++i) {
    const at::Tensor logits = tile_logits(head.tiles[i], i < kept_tiles_ ? kept_logits_[i] : buffers_.logits);
    kernels::score_tile(logits, static_cast<int64_t>(i) * kHeadTileTokens, targets_, log_sums_, target_logits);
  }
  return to_vector<float>(log_sums_.sub(target_logits));
}

void Head::backward(const std::vector<float>& weights, const at::Tensor& d_residual, GradientSink& sink) {
  const Architecture& model = source_.architecture();
  const HeadWeights head = source_.head();
  const at::Tensor row_weights = to_tensor(weights, d_residual.device());
  const at::Tensor d_matrix = sink.gradient(head_id(model));
  const at::Tensor d_selected = floats(buffers_.selected, model.hidden).zero_();
  for (size_t i = 0; i < head.tiles.size(); ++i) {
    const Linear& tile = head.tiles[i];
    const int64_t first = static_cast<int64_t>(i) * kHeadTileTokens;
    const at::Tensor logits =
        i < kept_tiles_ ? floats(kept_logits_[i], tile.outputs()) : tile_logits(tile, buffers_.logits);
    const at::Tensor d_logits = activations(buffers_.d_logits, tile.outputs());
    kernels::softmax_gradient(logits, first, targets_, log_sums_, row_weights, d_logits);
    kernels::matmul(d_logits, tile.weight(), d_selected, /*accumulate=*/true);
    if (d_matrix.defined())
      kernels::matmul(d_logits.t(), normed_, d_matrix.narrow(0, first, tile.outputs()), /*accumulate=*/true);
  }
  const at::Tensor d_normed = normed_.copy_(d_selected);
  kernels::rms_norm_backward(d_normed, head.norm, norm_, d_selected.zero_(),
                             activations(buffers_.d_logits, model.hidden), sink.gradient({Role::kFinalNorm}));
  d_residual.index_add_(0, rows_, d_selected);
}

}  // namespace bistable
