#pragma once

#include "model/checkpoint.h"
#include "model/weight_source.h"
#include "quant/precision.h"

namespace bistable {

// Reads, casts and rounds each weight when it is asked for. It holds nothing, so it suits a model of any size.
class MappedWeights : public WeightSource {
 public:
  // `other_layers`, if given, stands in for the tensors of the model's layers.
  MappedWeights(const StoredModel& model, const Precision& precision, at::Device device, TensorOf other_layers = {});

  at::Tensor plain(WeightId id) override;
  Linear projection(WeightId id) override;
  Linear head_tile(int64_t index) override;
  [[nodiscard]] Json origin() const override;

 protected:
  [[nodiscard]] const Precision& precision() const { return precision_; }

 private:
  [[nodiscard]] at::Tensor on_device(const std::string& name) const;
  // In any type.
  [[nodiscard]] at::Tensor values_of(WeightId id) const;

  const StoredModel& model_;
  const Precision& precision_;
  TensorOf other_layers_;
};

// Prepares each weight once and keeps it, for many passes.
class ResidentWeights : public MappedWeights {
 public:
  ResidentWeights(const StoredModel& model, const Precision& precision, at::Device device);

  void embed(const std::vector<int32_t>& tokens, const at::Tensor& residual) override;
  LayerWeights layer(int64_t index) override { return layers_[index]; }
  at::Tensor final_norm() override { return final_norm_; }
  Linear head_tile(int64_t index) override { return head_[index]; }
  void expect_passes(int64_t count) override;

 private:
  Slab room_;
  at::Tensor embedding_, final_norm_;
  std::vector<LayerWeights> layers_;
  std::vector<Linear> head_;
};

// Resident, unless that could take more than half of the device's memory.
std::unique_ptr<WeightSource> weights_for_generation(const StoredModel& model, const Precision& precision,
                                                     at::Device device);

// The weights that another process's origin() describes.
struct ReopenedWeights {
  explicit ReopenedWeights(const Json& origin);

  std::unique_ptr<StoredModel> model;
  std::unique_ptr<WeightSource> weights;
};

}  // namespace bistable
