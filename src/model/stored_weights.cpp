#include "model/stored_weights.h"

#include <ATen/ops/cat.h>

#include "kernels/device.h"

namespace bistable {

MappedWeights::MappedWeights(const Checkpoint& checkpoint, const Precision& precision, at::Device device,
                             TensorOf other_layers)
    : WeightSource(checkpoint.architecture(), at::TensorOptions(device).dtype(precision.type)),
      checkpoint_(checkpoint),
      precision_(precision),
      other_layers_(std::move(other_layers)) {}

at::Tensor MappedWeights::on_device(const std::string& name) const {
  return send_to(options().device(), other_layers_ ? other_layers_(name) : checkpoint_.tensor(name));
}

at::Tensor MappedWeights::plain(WeightId id) {
  std::vector<at::Tensor> parts;
  for (const Part& part : parts_of(architecture(), id)) {
    const at::Tensor stored = is_tiled(id.role)
                                  ? read_slice(checkpoint_.files(), part.name, id.layer * tiles().rows, tiles().rows)
                                  : on_device(part.name);
    parts.push_back(send_to(options().device(), stored).to(options()));
  }
  return parts.size() == 1 ? parts.front() : at::cat(parts);
}

Linear MappedWeights::projection(WeightId id) {
  const Scheme* scheme = precision_.scheme;
  std::vector<Linear> parts;
  for (const Part& part : parts_of(architecture(), id)) {
    const at::Tensor weight = on_device(part.name);
    const bool rounded = scheme != nullptr && scheme->rounds(part.name);
    parts.push_back(rounded ? scheme->operand(scheme->encode(weight, loaded_as(weight.scalar_type())), part.shape)
                            : Linear(weight.to(options())));
  }
  return Linear::stack(parts);
}

Json MappedWeights::origin() const {
  if (other_layers_) return {};
  return {{"folder", fs::absolute(checkpoint_.folder()).string()},
          {"precision", precision_.name},
          {"device", options().device().is_cuda() ? "cuda" : "cpu"}};
}

ResidentWeights::ResidentWeights(const Checkpoint& checkpoint, const Precision& precision, at::Device device)
    : MappedWeights(checkpoint, precision, device) {
  MappedWeights mapped(checkpoint, precision, device);
  Slab room;
  for (int64_t index = 0; index < tiles().count; ++index) head_.emplace_back(mapped.head_tile(index)).prepack(room);
  embedding_ = send_to(device, checkpoint.tensor(std::string(kEmbeddingName)));
  final_norm_ = mapped.final_norm();
  for (int64_t index = 0; index < architecture().layers; ++index) {
    LayerWeights& layer = layers_.emplace_back(mapped.layer(index));
    for (Linear* matrix : {&layer.qkv, &layer.attention_out, &layer.gate_up, &layer.down}) matrix->prepack(room);
  }
}

void ResidentWeights::embed(const std::vector<int32_t>& tokens, const at::Tensor& residual) {
  residual.copy_(embedding_.index_select(0, to_tensor(tokens, residual.device())).to(options()));
}

std::unique_ptr<WeightSource> weights_for_generation(const Checkpoint& checkpoint, const Precision& precision,
                                                     at::Device device) {
  const auto value_bytes = static_cast<int64_t>(at::elementSize(precision.type));
  if (2 * value_bytes * parameter_count(checkpoint.architecture()) > memory_of(device))
    return std::make_unique<MappedWeights>(checkpoint, precision, device);
  return std::make_unique<ResidentWeights>(checkpoint, precision, device);
}

ReopenedWeights::ReopenedWeights(const Json& origin)
    : checkpoint(origin.at("folder").get<std::string>()),
      weights(weights_for_generation(checkpoint, find_precision(origin.at("precision").get<std::string>()),
                                     open_device(origin.at("device")))) {}

}  // namespace bistable
