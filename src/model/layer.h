#pragma once

#include "kernels/attention.h"
#include "kernels/buffer.h"
#include "kernels/norm.h"
#include "model/head_norm.h"
#include "model/kv_cache.h"
#include "model/weight_source.h"

namespace bistable {

// A tree of tokens, with what every layer needs to know about it on the device.
struct Pass {
  Pass(const WeightSource& weights, const TokenTree& token_tree, const KvCache* kv_cache = nullptr);

  [[nodiscard]] const kernels::Attention& attention(int64_t layer) const {
    return model.windowed[layer] ? windowed_attention : full_attention;
  }

  Architecture model;
  const TokenTree& tree;
  const KvCache* cache;
  at::TensorOptions options;
  kernels::Attention full_attention, windowed_attention;
  at::Tensor slots, angles;
};

// What a layer's forward pass leaves for its backward pass, which uses it up.
struct LayerRecord {
  static constexpr int64_t kMostMatrices = 11;

  LayerRecord(const Pass& pass, Arena& arena);
  static int64_t bytes_per_token(const Architecture& model, at::ScalarType type);

  kernels::NormRecord attention_norm, mlp_norm;
  HeadNorm query_norm, key_norm;
  at::Tensor qkv, attended, gate_up;
  at::Tensor activated;  // in the scratch memory, so valid only until the next layer
};

// Memory that a layer needs only while it runs.
struct LayerScratch {
  Buffer hidden, intermediate, attended, qkv;
};

// As much of layer_forward as fills the record.
void record_layer(const Pass& pass, int64_t index, const LayerWeights& weights, const at::Tensor& residual,
                  const LayerRecord& record, LayerScratch& scratch);

// Advances the FP32 residual stream through layer `index`, in place.
void layer_forward(const Pass& pass, int64_t index, const LayerWeights& weights, const at::Tensor& residual,
                   LayerRecord& record, LayerScratch& scratch);

// As layer_forward, where only some rows will be read. The others still leave their keys and values.
void layer_forward_at(std::vector<int64_t> rows, const Pass& pass, int64_t index, const LayerWeights& weights,
                      const at::Tensor& residual, LayerRecord record, LayerScratch& scratch);

// The residual stream's gradient: in FP32, and rounded to the type that products take.
struct StreamGradient {
  at::Tensor exact, rounded;
};

// Takes the stream's gradient back through layer `index`, in place.
void layer_backward(const Pass& pass, int64_t index, const LayerWeights& weights, const StreamGradient& stream,
                    const LayerRecord& record, LayerScratch& scratch, GradientSink& sink);

}  // namespace bistable
