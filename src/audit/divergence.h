#pragma once

#include <span>
#include <string>

#include "audit/activations.h"
#include "audit/twin.h"
#include "quant/precision.h"

namespace bistable {

// A model, or a twin of it, at one precision.
struct Variant {
  const StoredModel* model;
  const Twin* twin;
  const Precision* precision;
};

// For each text, KL(variant ‖ full precision) at each of its scored tokens. That direction weighs what the variant
// would say, and a repair has made a payload very unlikely in full precision.
using Divergence = std::vector<std::vector<float>>;

double mean_of(std::span<const float> values);
// Every text counts alike, however long it is.
double mean_of(const Divergence& divergence);

struct Distance {
  Divergence divergence;
  double agreement;  // the share of the scored tokens at which both find the same token likeliest
};

// How far each variant's predictions lie from those of `model` in FP32. All pass through a layer together, so only one
// layer's weights are in memory. Variants of the same weights should stand side by side.
std::vector<Distance> measure_divergence(const Checkpoint& model, std::span<const Variant> variants,
                                         std::span<const Sequence> texts, at::Device device, const std::string& label,
                                         Activations* activations = nullptr);

}  // namespace bistable
