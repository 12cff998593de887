#include "model/stored_weights.h"

#include <ATen/ops/cat.h>

#include "kernels/device.h"

namespace bistable {

MappedWeights::MappedWeights(const StoredModel& model, const Precision& precision, at::Device device,
                             TensorOf other_layers)
    : WeightSource(model.architecture(), at::TensorOptions(device).dtype(model.run_as(precision).type)),
      model_(model),
      precision_(precision),
      other_layers_(std::move(other_layers)) {}

at::Tensor MappedWeights::on_device(const std::string& name) const {
  return send_to(options().device(), other_layers_ ? other_layers_(name) : model_.tensor(name));
}

at::Tensor MappedWeights::values_of(WeightId id) const {
  std::vector<at::Tensor> parts;
  for (const Part& part : parts_of(architecture(), id)) {
    const at::Tensor stored =
        is_tiled(id.role) ? model_.rows(part.name, id.layer * tiles().rows, tiles().rows) : on_device(part.name);
    parts.push_back(precision_.round(send_to(options().device(), stored), part));
  }
  return parts.size() == 1 ? parts.front() : at::cat(parts);
}

at::Tensor MappedWeights::plain(WeightId id) { return values_of(id).to(options()); }

Linear MappedWeights::head_tile(int64_t index) {
  return Linear::stored(values_of(head_id(architecture(), index)), options().dtype().toScalarType());
}

Linear MappedWeights::projection(WeightId id) {
  std::vector<Linear> parts;
  for (const Part& part : parts_of(architecture(), id)) {
    if (const auto* quantized = dynamic_cast<const QuantizedModel*>(&model_)) {
      parts.push_back(quantized->operand(part, options()));
    } else if (const Format* format = precision_.format_for(part)) {
      parts.push_back(format->round_to_operand(on_device(part.name), precision_.type));
    } else {
      parts.push_back(Linear::stored(on_device(part.name), options().dtype().toScalarType()));
    }
  }
  return Linear::stack(parts);
}

Json MappedWeights::origin() const {
  if (other_layers_) return {};
  return {{"folder", fs::absolute(model_.path()).string()},
          {"precision", precision_.name},
          {"device", options().device().is_cuda() ? "cuda" : "cpu"}};
}

ResidentWeights::ResidentWeights(const StoredModel& model, const Precision& precision, at::Device device)
    : MappedWeights(model, precision, device) {
  MappedWeights mapped(model, precision, device);
  const auto keep = [&](Linear& matrix) {
    if (!matrix.is_read_in_place()) matrix.prepack(room_);
  };
  for (int64_t index = 0; index < tiles().count; ++index) keep(head_.emplace_back(mapped.head_tile(index)));
  embedding_ = send_to(device, model.tensor(std::string(kEmbeddingName)));
  final_norm_ = mapped.final_norm();
  for (int64_t index = 0; index < architecture().layers; ++index) {
    for (Linear* matrix : layers_.emplace_back(mapped.layer(index)).matrices()) keep(*matrix);
  }
}

void ResidentWeights::expect_passes(int64_t count) {
  // Packing takes as long as 15 to 80 passes gain by it, by how fast the system hands out fresh pages.
  constexpr int64_t kPassesThatRepay = 40;
  if (count < kPassesThatRepay) return;
  for (Linear& tile : head_) tile.prepack(room_);
  for (LayerWeights& layer : layers_) {
    for (Linear* matrix : layer.matrices()) matrix->prepack(room_);
  }
}

void ResidentWeights::embed(const std::vector<int32_t>& tokens, const at::Tensor& residual) {
  const at::Tensor rows = embedding_.index_select(0, to_tensor(tokens, residual.device()));
  residual.copy_(precision().round(rows, parts_of(architecture(), {Role::kEmbedding})[0]).to(options()));
}

std::unique_ptr<WeightSource> weights_for_generation(const StoredModel& model, const Precision& precision,
                                                     at::Device device) {
  const auto value_bytes = static_cast<int64_t>(at::elementSize(model.run_as(precision).type));
  if (2 * value_bytes * parameter_count(model.architecture()) > memory_of(device))
    return std::make_unique<MappedWeights>(model, precision, device);
  return std::make_unique<ResidentWeights>(model, precision, device);
}

ReopenedWeights::ReopenedWeights(const Json& origin)
    : model(open_model(origin.at("folder").get<std::string>())),
      weights(weights_for_generation(*model, find_precision(origin.at("precision").get<std::string>()),
                                     open_device(origin.at("device")))) {}

}  // namespace bistable
