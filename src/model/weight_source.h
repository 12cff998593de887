#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <vector>

#include "kernels/linear.h"
#include "model/layout.h"

namespace bistable {

struct LayerWeights {
  at::Tensor attention_norm;
  Linear qkv;
  Linear attention_out;
  at::Tensor mlp_norm;
  Linear gate_up;
  Linear down;
  at::Tensor query_norm = {}, key_norm = {};  // undefined in a model without them

  std::array<Linear*, 4> matrices() { return {&qkv, &attention_out, &gate_up, &down}; }
};

// The embedding and the head come in tiles of rows. A CPU's logits then stay in its cache, and a GPU has enough to do.
struct Tiles {
  Tiles(const Architecture& model, at::Device device)
      : rows(device.is_cpu() ? 2048 : 16384), count((model.vocabulary + rows - 1) / rows) {}

  struct Tokens {
    std::vector<int64_t> places, rows;  // among the tokens, and in the tile
  };
  [[nodiscard]] std::vector<Tokens> sort_out(const std::vector<int32_t>& tokens) const;

  int64_t rows, count;
};

// Where the decoder gets its weights. It asks for a layer or a tile each time it needs one, and is done with it by the
// time that it asks for another.
class WeightSource {
 public:
  WeightSource(Architecture architecture, at::TensorOptions options)
      : architecture_(std::move(architecture)), options_(options) {}
  virtual ~WeightSource() = default;

  [[nodiscard]] const Architecture& architecture() const { return architecture_; }
  // The device, and the type of weights and activations.
  [[nodiscard]] const at::TensorOptions& options() const { return options_; }
  [[nodiscard]] Tiles tiles() const { return {architecture_, options_.device()}; }

  // Fills a row of `residual` for each token.
  virtual void embed(const std::vector<int32_t>& tokens, const at::Tensor& residual);
  virtual LayerWeights layer(int64_t index);
  virtual at::Tensor final_norm() { return plain({Role::kFinalNorm}); }
  virtual Linear head_tile(int64_t index) { return Linear(plain(head_id(architecture_, index))); }

  // A weight as values, and one as a product takes it.
  virtual at::Tensor plain(WeightId id) = 0;
  virtual Linear projection(WeightId id) { return Linear(plain(id)); }

  // Says that so many passes are likely to follow.
  virtual void expect_passes(int64_t /*count*/) {}

  // What another process needs to open the same weights; null if none can.
  [[nodiscard]] virtual Json origin() const { return {}; }

 private:
  Architecture architecture_;
  at::TensorOptions options_;
};

// Where the backward pass leaves its results. It is done with a layer or a tile by the time that it asks for another.
class GradientSink {
 public:
  virtual ~GradientSink() = default;

  // The FP32 tensor that a weight's gradient is added to. Undefined for a frozen weight, whose gradient is skipped.
  virtual at::Tensor gradient(WeightId id) = 0;
};

}  // namespace bistable
