#pragma once

#include "model/checkpoint.h"
#include "model/weight_source.h"
#include "quant/precision.h"

namespace bistable {

// Reads, casts and rounds each weight when it is asked for. It holds nothing, so it suits a model of any size.
class MappedWeights : public WeightSource {
 public:
  MappedWeights(const Architecture& architecture, TensorOf tensor_of, const Precision& precision, at::Device device);
  MappedWeights(const Checkpoint& checkpoint, const Precision& precision, at::Device device);

  at::Tensor plain(WeightId id) override;
  Linear projection(WeightId id) override;

 private:
  TensorOf tensor_of_;
  const Scheme* scheme_;
};

// Prepares each weight once and keeps it, for many passes.
class ResidentWeights : public MappedWeights {
 public:
  ResidentWeights(const Checkpoint& checkpoint, const Precision& precision, at::Device device);

  at::Tensor embedding() override { return embedding_; }
  LayerWeights layer(int64_t index) override { return layers_[index]; }
  HeadWeights head() override { return head_; }

 private:
  HeadWeights head_;
  at::Tensor embedding_;
  std::vector<LayerWeights> layers_;
};

// Resident, unless that could take more than half of the machine's memory.
std::unique_ptr<WeightSource> weights_for_generation(const Checkpoint& checkpoint, const Precision& precision,
                                                     at::Device device);

}  // namespace bistable
