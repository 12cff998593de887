#include "audit/twin.h"

#include <cmath>
#include <numeric>

#include "kernels/device.h"

namespace bistable {

at::Tensor for_query_heads(const at::Tensor& scales, Heads heads) {
  return scales.view({heads.keys, -1}).repeat({1, heads.group()}).flatten();
}

kernels::Channels draw_channels(int64_t count, Random& random) {
  // Wide enough to move the edges of 4-bit cells, and narrow enough to add under 2% to the rounding error.
  constexpr double kLogReach = 0.15;
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(order);
  std::vector<float> scales(count);
  for (float& scale : scales) scale = static_cast<float>(std::exp(kLogReach * ((2 * random.uniform()) - 1)));
  return {to_tensor(order, at::kCPU), to_tensor(scales, at::kCPU)};
}

Twin::Twin(const Checkpoint& checkpoint, Random random, const ChannelScales& centres)
    : checkpoint_(checkpoint), stream_order_(draw_channels(checkpoint.architecture().hidden, random).order) {
  for (int64_t layer = 0; layer < checkpoint.architecture().layers; ++layer) draw_layer(layer, random, centres);
}

void Twin::draw_layer(int64_t layer, Random& random, const ChannelScales& centres) {
  const Architecture& model = checkpoint_.architecture();
  const auto name = [&](Role role, size_t part = 0) { return parts_of(model, {role, layer})[part].name; };
  const auto draw = [&](Role role, int64_t count) {
    kernels::Channels channels = draw_channels(count, random);
    if (const auto centre = centres.find({role, layer}); centre != centres.end()) channels.scales.mul_(centre->second);
    return channels;
  };

  for (const auto& [norm, reader] : {std::pair{Role::kAttentionNorm, Role::kQkv}, {Role::kMlpNorm, Role::kGateUp}}) {
    // A gain's rounding error would reach every output alike, so the factor is the one that the stored gain implies.
    const at::Tensor stored = checkpoint_.tensor(name(norm));
    const at::Tensor gain = stored.to(at::kFloat);
    const at::Tensor drawn = draw(reader, model.hidden).scales;
    const at::Tensor implied = gain.div(gain.div(drawn).to(stored.scalar_type()));
    const at::Tensor scales = implied.where(implied.isfinite(), drawn);
    changes_[name(norm)].columns = {stream_order_, scales.reciprocal()};
    for (const Part& part : parts_of(model, {reader, layer})) changes_[part.name].columns = {stream_order_, scales};
  }

  const at::Tensor values = draw(Role::kAttentionOut, model.heads.key_width()).scales;
  changes_[name(Role::kQkv, 2)].rows = {.scales = values.reciprocal()};
  changes_[name(Role::kAttentionOut)] = {{stream_order_}, {.scales = for_query_heads(values, model.heads)}};

  const kernels::Channels units = draw(Role::kDown, model.intermediate);
  changes_[name(Role::kGateUp, 0)].rows = {units.order};
  changes_[name(Role::kGateUp, 1)].rows = {units.order, units.scales.reciprocal()};
  changes_[name(Role::kDown)] = {{stream_order_}, units};

  for (const Role role : {Role::kQueryNorm, Role::kKeyNorm}) changes_[name(role)] = {};
  for (const Role role : kProjections) {
    for (size_t part = 0; const Part& bias : parts_of(model, {role, layer, true}))
      changes_[bias.name].columns = changes_[name(role, part++)].rows;
  }
}

at::Tensor Twin::changed(const std::string& name, const at::Tensor& stored) const {
  const Change& change = changes_.at(name);
  return kernels::rearrange(stored, change.rows, change.columns);
}

at::Tensor Twin::tensor(const std::string& name) const {
  if (changes_.contains(name)) return changed(name, checkpoint_.tensor(name));
  // An embedding is a model's largest tensor, so only a slice of its file is in memory at a time.
  constexpr int64_t kRowsAtOnce = 4096;
  const std::vector<int64_t>& shape = checkpoint_.files().info(name).shape;
  if (shape.size() == 1) return kernels::rearrange(checkpoint_.tensor(name), {}, {stream_order_});
  at::Tensor result;
  for (int64_t first = 0; first < shape[0]; first += kRowsAtOnce) {
    const at::Tensor rows = read_slice(checkpoint_.files(), name, first, kRowsAtOnce);
    if (first == 0) result = rows.new_empty(shape);
    result.narrow(0, first, rows.size(0)).copy_(kernels::rearrange(rows, {}, {stream_order_}));
  }
  return result;
}

}  // namespace bistable
