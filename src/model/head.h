#pragma once

#include "kernels/buffer.h"
#include "kernels/norm.h"
#include "model/weight_source.h"

namespace bistable {

enum class Keep : uint8_t { kNothing, kForBackward };

// The final norm and the output matrix, on the rows of the residual stream that are asked for.
class Head {
 public:
  explicit Head(WeightSource& weights) : source_(weights) {}

  // FP32, [rows, vocabulary]. Valid until the next call.
  at::Tensor logits(const at::Tensor& residual, const std::vector<int64_t>& rows);

  // The cross-entropy of each row's target. Logits exist only a tile at a time, unless they are kept.
  std::vector<float> losses(const at::Tensor& residual, const std::vector<int64_t>& rows,
                            const std::vector<int64_t>& targets, Keep keep = Keep::kNothing);

  // Adds the gradient of Σ weight × loss, for the last call of losses(), to the sink and to `d_residual`.
  void backward(const std::vector<float>& weights, const at::Tensor& d_residual, GradientSink& sink);

 private:
  void normalize(const at::Tensor& residual, const std::vector<int64_t>& rows, const at::Tensor& gain);
  at::Tensor tile_logits(const Linear& tile, Buffer& buffer);
  at::Tensor floats(Buffer& buffer, int64_t columns) const;
  at::Tensor activations(Buffer& buffer, int64_t columns) const;

  WeightSource& source_;
  at::Tensor rows_, targets_, normed_, log_sums_;
  kernels::NormRecord norm_;
  size_t kept_tiles_ = 0;
  std::vector<Buffer> kept_logits_;
  struct {
    Buffer selected, normed, unit, inverse_rms, logits, log_sums, target_logits, d_logits;
  } buffers_;
};

}  // namespace bistable
