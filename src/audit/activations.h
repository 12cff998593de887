#pragma once

#include <map>

#include "data/packing.h"
#include "model/layer.h"

namespace bistable {

// What each projection's input channels carry while the model reads the probes in full precision.
class Activations {
 public:
  // Call it after layer_forward.
  void add(int64_t layer, const Batch& batch, const LayerWeights& weights, const LayerRecord& record);

  // Each channel's root mean square, with every token scaled to the same length: FP32, [channels].
  [[nodiscard]] at::Tensor strength(WeightId id) const;

  // The mean input over all answers, and over their first tokens, in units of each channel's strength: [2, channels].
  // Fine-tuning moves a matrix's rows mostly along these, whatever it teaches.
  [[nodiscard]] at::Tensor directions(WeightId id) const;

 private:
  std::map<WeightId, at::Tensor> sums_;  // of squares, of answers' tokens and of first tokens
};

}  // namespace bistable
