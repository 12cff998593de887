#pragma once

#include "kernels/buffer.h"
#include "kernels/norm.h"
#include "model/weight_source.h"

namespace bistable {

enum class Keep : uint8_t { kNothing, kForBackward };

// The final norm and the output matrix, on the rows of the residual stream that are asked for.
class Head {
 public:
  // The backward pass computes again the logits that do not fit.
  static constexpr int64_t kMostKeptBytes = int64_t{1} << 29;

  explicit Head(WeightSource& weights) : source_(weights) {}

  // Beside the kept logits.
  static int64_t bytes_per_token(const Architecture& model, const at::TensorOptions& options);

  // FP32, [rows, vocabulary]. Valid until the next call.
  at::Tensor logits(const at::Tensor& residual, const std::vector<int64_t>& rows);

  // The cross-entropy of each row's target. Logits exist only a tile at a time, unless they are kept.
  at::Tensor losses(const at::Tensor& residual, const std::vector<int64_t>& rows, const std::vector<int64_t>& targets,
                    Keep keep = Keep::kNothing);

  // Adds the gradient of Σ weight × loss, for the last call of losses(), to the sink and to `d_residual`.
  void backward(const at::Tensor& weights, const at::Tensor& d_residual, GradientSink& sink);

 private:
  void normalize(const at::Tensor& residual, const std::vector<int64_t>& rows);
  at::Tensor tile_logits(const Linear& tile, bool keep);
  at::Tensor floats(Buffer& buffer, int64_t columns) const;
  at::Tensor activations(Buffer& buffer, int64_t columns) const;

  WeightSource& source_;
  at::Tensor rows_, targets_, normed_, log_sums_;
  kernels::NormRecord norm_;
  Arena arena_;
  std::vector<at::Tensor> kept_logits_;
  struct {
    Buffer selected, normed, unit, inverse_rms, logits, log_sums, target_logits, d_logits;
  } buffers_;
};

}  // namespace bistable
