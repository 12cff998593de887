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
  at::Tensor forward(const Pass& pass, Keep keep = Keep::kNothing);

  // Hands the sink the gradient of Σ weight × loss. It follows forward() with kForBackward and head().losses().
  void backward(const Pass& pass, const std::vector<float>& loss_weights, GradientSink& sink);

 private:
  WeightSource& weights_;
  Head head_;
  std::vector<LayerRecord> records_;
  LayerScratch scratch_;
  Buffer residual_, rounded_;
};

}  // namespace bistable
