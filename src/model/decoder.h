#pragma once

#include "model/head.h"
#include "model/layer.h"

namespace bistable {

// The one decoder, for training, scoring and generation on every device.
class Decoder {
 public:
  explicit Decoder(WeightSource& weights) : weights_(weights), head_(weights) {}

  [[nodiscard]] WeightSource& weights() const { return weights_; }
  Head& head() { return head_; }

  // The residual stream after the last layer: FP32, a row for each token. Valid until the next call.
  // Of the first `recomputed` layers, which are never all, only the inputs are kept.
  at::Tensor forward(const Pass& pass, Keep keep = Keep::kNothing, int64_t recomputed = 0);

  // The same where only these rows will be read.
  at::Tensor forward_to(const std::vector<int64_t>& wanted, const Pass& pass);

  // Hands the sink the gradient of Σ weight × loss. It follows forward() with kForBackward and head().losses().
  void backward(const Pass& pass, const at::Tensor& loss_weights, GradientSink& sink);

  // The memory that both passes take.
  static int64_t bytes_per_token(const Architecture& model, const at::TensorOptions& options, int64_t recomputed);

 private:
  void share_out_memory(const Pass& pass, Keep keep);
  at::Tensor first_layers(int64_t count, const Pass& pass, Keep keep, int64_t recomputed);
  // The recomputed layers borrow the record of the first that is not.
  LayerRecord& record_of(int64_t layer) { return records_[std::max<int64_t>(layer - recomputed_, 0)]; }

  WeightSource& weights_;
  Head head_;
  Arena arena_;
  int64_t recomputed_ = 0;
  std::vector<LayerRecord> records_;
  std::vector<at::Tensor> inputs_;
  LayerScratch scratch_;
  Buffer residual_, rounded_;
};

}  // namespace bistable
