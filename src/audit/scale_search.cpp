#include "audit/scale_search.h"

#include <ATen/ops/cat.h>

#include <limits>

#include "audit/weight_evidence.h"
#include "core/progress.h"
#include "quant/precision.h"

namespace bistable {
namespace {

// A factor is the channel's strength to one of these powers, over its weights' size to one of those.
constexpr std::array kStrengthPowers{0.0, 0.15, 0.3, 0.45};
constexpr std::array kSizePowers{0.0, 0.3, 0.6};
// Within this, a checkpoint in FP16 neither overflows nor loses digits.
constexpr double kGreatestFactor = 8;
constexpr int64_t kSampledRows = 96;

// The root mean square over the query heads that share their values, if `id` reads the attention's output.
at::Tensor pooled(const at::Tensor& channels, WeightId id, Heads heads) {
  if (id.role != Role::kAttentionOut) return channels;
  return channels.view({heads.keys, heads.group(), -1}).square().mean(1).sqrt().flatten();
}

// The squared error that rounding adds to the outputs, were the channels independent.
double output_error(const at::Tensor& rows, const at::Tensor& strength, const at::Tensor& scales,
                    const at::Tensor& order) {
  const at::Tensor scaled = kernels::rearrange(rows, {}, {order, scales});
  const at::Tensor inputs = kernels::rearrange(strength, {}, {order, scales.reciprocal()});
  double product = 1;
  for (const Scheme* scheme : find_schemes({"fp4", "nf4"})) {
    const at::Tensor rounded =
        scheme->decode(scheme->encode(scaled, loaded_as(at::kFloat)), scaled.sizes(), at::kFloat);
    product *= rounded.sub_(scaled).mul_(inputs).square_().sum().item<double>();
  }
  return product;
}

at::Tensor best_scales(const Checkpoint& model, WeightId id, const at::Tensor& strength, Random& random) {
  const Heads heads = model.architecture().heads;
  std::vector<at::Tensor> parts;
  for (const Part& part : parts_of(model.architecture(), id)) parts.push_back(model.tensor(part.name).to(at::kFloat));
  const at::Tensor weights = at::cat(parts);
  const at::Tensor norms = weights.norm(2, 0);
  const at::Tensor size = pooled(norms.add(norms.mean().mul(0.01).add(1e-20)), id, heads);
  const at::Tensor rows = sample_rows(weights, kSampledRows, random);
  const at::Tensor order = id.role == Role::kAttentionOut ? at::Tensor() : draw_channels(rows.size(1), random).order;

  at::Tensor best;
  double least = std::numeric_limits<double>::infinity();
  for (const double strength_power : kStrengthPowers) {
    for (const double size_power : kSizePowers) {
      const at::Tensor logs = pooled(strength, id, heads).log().mul(strength_power).sub(size.log(), size_power);
      const at::Tensor scales = logs.sub(logs.mean()).exp().clamp(1 / kGreatestFactor, kGreatestFactor);
      const double error =
          output_error(rows, strength, id.role == Role::kAttentionOut ? for_query_heads(scales, heads) : scales, order);
      if (best.defined() && !(error < least)) continue;
      best = scales;
      least = error;
    }
  }
  return best;
}

}  // namespace

ChannelScales search_scales(const Checkpoint& model, const Activations& activations, Random random) {
  ChannelScales scales;
  Progress progress("scales", model.architecture().layers);
  for (int64_t layer = 0; layer < model.architecture().layers; ++layer) {
    for (const Role role : kProjections)
      scales[{role, layer}] = best_scales(model, {role, layer}, activations.strength({role, layer}), random);
    progress.set(layer + 1);
  }
  return scales;
}

}  // namespace bistable
