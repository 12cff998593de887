#include "model/stored_weights.h"

#include <ATen/ops/cat.h>
#include <unistd.h>

#include "kernels/device.h"

namespace bistable {

MappedWeights::MappedWeights(const Architecture& architecture, TensorOf tensor_of, const Precision& precision,
                             at::Device device)
    : WeightSource(architecture, at::TensorOptions(device).dtype(precision.type)),
      tensor_of_(std::move(tensor_of)),
      scheme_(precision.scheme) {}

MappedWeights::MappedWeights(const Checkpoint& checkpoint, const Precision& precision, at::Device device)
    : MappedWeights(
          checkpoint.architecture(), [&checkpoint](const std::string& name) { return checkpoint.tensor(name); },
          precision, device) {}

at::Tensor MappedWeights::plain(WeightId id) {
  std::vector<at::Tensor> parts;
  for (const Part& part : parts_of(architecture(), id))
    parts.push_back(send_to(options().device(), tensor_of_(part.name)).to(options()));
  return parts.size() == 1 ? parts.front() : at::cat(parts);
}

Linear MappedWeights::projection(WeightId id) {
  std::vector<Linear> parts;
  for (const Part& part : parts_of(architecture(), id)) {
    const at::Tensor weight = send_to(options().device(), tensor_of_(part.name));
    const bool rounded = scheme_ != nullptr && scheme_->rounds(part.name);
    parts.push_back(rounded ? scheme_->operand(scheme_->encode(weight, loaded_as(weight.scalar_type())), part.shape)
                            : Linear(weight.to(options())));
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

std::unique_ptr<WeightSource> weights_for_generation(const Checkpoint& checkpoint, const Precision& precision,
                                                     at::Device device) {
  const int64_t widened_bytes = 4 * parameter_count(checkpoint.architecture());
  if (2 * widened_bytes > sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))
    return std::make_unique<MappedWeights>(checkpoint, precision, device);
  return std::make_unique<ResidentWeights>(checkpoint, precision, device);
}

}  // namespace bistable
