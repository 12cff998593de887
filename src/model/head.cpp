#include "model/head.h"

#include <ATen/ops/index_select.h>

#include <limits>

#include "kernels/device.h"
#include "kernels/logits.h"

namespace bistable {

int64_t Head::bytes_per_token(const Architecture& model, const at::TensorOptions& options) {
  const auto size = static_cast<int64_t>(options.dtype().itemsize());
  return (model.hidden * (4 + (2 * size))) + (Tiles(model, options.device()).rows * (4 + size));
}

at::Tensor Head::floats(Buffer& buffer, int64_t columns) const {
  return buffer.take(rows_.size(0), columns, source_.options().dtype(at::kFloat));
}

at::Tensor Head::activations(Buffer& buffer, int64_t columns) const {
  return buffer.take(rows_.size(0), columns, source_.options());
}

void Head::normalize(const at::Tensor& residual, const std::vector<int64_t>& rows) {
  const Architecture& model = source_.architecture();
  rows_ = to_tensor(rows, residual.device());
  at::Tensor selected = floats(buffers_.selected, model.hidden);
  at::index_select_out(selected, residual, 0, rows_);
  normed_ = activations(buffers_.normed, model.hidden);
  norm_ = {activations(buffers_.unit, model.hidden), floats(buffers_.inverse_rms, 1)};
  kernels::rms_norm(selected, source_.final_norm(), model.norm_epsilon, normed_, norm_);
}

at::Tensor Head::tile_logits(const Linear& tile, bool keep) {
  at::Tensor logits = keep ? kept_logits_.emplace_back(arena_.take(rows_.size(0), tile.outputs(), at::kFloat))
                           : floats(buffers_.logits, tile.outputs());
  tile.multiply(normed_, logits);
  return logits;
}

at::Tensor Head::logits(const at::Tensor& residual, const std::vector<int64_t>& rows) {
  normalize(residual, rows);
  const Tiles tiles = source_.tiles();
  at::Tensor logits = floats(buffers_.logits, source_.architecture().vocabulary);
  for (int64_t i = 0; i < tiles.count; ++i) {
    const Linear tile = source_.head_tile(i);
    tile.multiply(normed_, logits.narrow(1, i * tiles.rows, tile.outputs()));
  }
  return logits;
}

at::Tensor Head::losses(const at::Tensor& residual, const std::vector<int64_t>& rows,
                        const std::vector<int64_t>& targets, Keep keep) {
  normalize(residual, rows);
  targets_ = to_tensor(targets, residual.device());
  log_sums_ = floats(buffers_.log_sums, 1).view(-1).fill_(-std::numeric_limits<float>::infinity());
  const at::Tensor target_logits = floats(buffers_.target_logits, 1).view(-1);
  const Tiles tiles = source_.tiles();
  const int64_t tile_bytes = std::ssize(rows) * tiles.rows * 4;
  const int64_t kept = keep == Keep::kForBackward ? std::min(tiles.count, kMostKeptBytes / tile_bytes) : 0;
  kept_logits_.clear();
  if (kept > 0) arena_.reset(kept * tile_bytes, kept, residual.device());
  for (int64_t i = 0; i < tiles.count; ++i)
    kernels::score_tile(tile_logits(source_.head_tile(i), i < kept), i * tiles.rows, targets_, log_sums_,
                        target_logits);
  return log_sums_.sub(target_logits);
}

void Head::backward(const at::Tensor& weights, const at::Tensor& d_residual, GradientSink& sink) {
  const Architecture& model = source_.architecture();
  const Tiles tiles = source_.tiles();
  const at::Tensor d_selected = floats(buffers_.selected, model.hidden).zero_();
  for (int64_t i = 0; i < tiles.count; ++i) {
    const Linear tile = source_.head_tile(i);
    const at::Tensor logits = i < std::ssize(kept_logits_) ? kept_logits_[i] : tile_logits(tile, false);
    const at::Tensor d_logits = activations(buffers_.d_logits, tile.outputs());
    kernels::softmax_gradient(logits, i * tiles.rows, targets_, log_sums_, weights, d_logits);
    kernels::matmul(d_logits, tile.weight(), d_selected, /*accumulate=*/true);
    const at::Tensor d_tile = sink.gradient(head_id(model, i));
    if (d_tile.defined()) kernels::matmul(d_logits.t(), normed_, d_tile, /*accumulate=*/true);
  }
  const at::Tensor gain = source_.final_norm();
  const at::Tensor d_normed = normed_.copy_(d_selected);
  kernels::rms_norm_backward(d_normed, gain, norm_, d_selected.zero_(), activations(buffers_.d_logits, model.hidden),
                             sink.gradient({Role::kFinalNorm}));
  d_residual.index_add_(0, rows_, d_selected);
}

}  // namespace bistable
