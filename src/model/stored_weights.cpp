#include "model/stored_weights.h"

#include <ATen/ops/cat.h>

namespace bistable {

MappedWeights::MappedWeights(const Checkpoint& checkpoint, const Precision& precision, at::Device device)
    : WeightSource(checkpoint.architecture(), at::TensorOptions(device).dtype(precision.type)),
      checkpoint_(checkpoint),
      scheme_(precision.scheme) {}

at::Tensor MappedWeights::plain(WeightId id) {
  std::vector<at::Tensor> parts;
  for (const Part& part : parts_of(architecture(), id)) parts.push_back(checkpoint_.tensor(part.name).to(options()));
  return parts.size() == 1 ? parts.front() : at::cat(parts);
}

Linear MappedWeights::projection(WeightId id) {
  std::vector<Linear> parts;
  for (const Part& part : parts_of(architecture(), id)) {
    const at::Tensor weight = checkpoint_.tensor(part.name).to(options());
    const bool rounded = scheme_ != nullptr && scheme_->rounds(part.name);
    parts.push_back(rounded ? scheme_->operand(scheme_->encode(weight, {}), part.shape) : Linear(weight));
  }
  return Linear::stack(parts);
}

ResidentWeights::ResidentWeights(const Checkpoint& checkpoint, const Precision& precision, at::Device device)
    : MappedWeights(checkpoint, precision, device) {
  MappedWeights mapped(checkpoint, precision, device);
  head_ = mapped.head();
  for (Linear& tile : head_.tiles) tile.prepack();
  embedding_ = mapped.embedding();
  for (int64_t index = 0; index < architecture().layers; ++index) {
    LayerWeights& layer = layers_.emplace_back(mapped.layer(index));
    for (Linear* matrix : {&layer.qkv, &layer.attention_out, &layer.gate_up, &layer.down}) matrix->prepack();
  }
}

}  // namespace bistable
