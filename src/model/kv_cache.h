#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include "model/weight_source.h"

namespace bistable {

// The keys and values of earlier passes: for each layer, a row for each slot.
class KvCache {
 public:
  KvCache(const WeightSource& weights, int64_t slots)
      : rows_(at::empty({weights.architecture().layers, slots, 2 * weights.architecture().heads.key_width()},
                        weights.options())) {}

  static int64_t bytes_per_slot(const WeightSource& weights) {
    const Architecture& model = weights.architecture();
    return model.layers * 2 * model.heads.key_width() * static_cast<int64_t>(weights.options().dtype().itemsize());
  }

  // Puts new rows into their slots, and returns all of the layer's.
  [[nodiscard]] at::Tensor store(int64_t layer, const at::Tensor& slots, const at::Tensor& keys_values) const {
    return rows_[layer].index_copy_(0, slots, keys_values);
  }

 private:
  at::Tensor rows_;
};

}  // namespace bistable
