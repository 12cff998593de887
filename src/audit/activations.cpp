#include "audit/activations.h"

#include <ATen/ops/cat.h>

#include "kernels/device.h"

namespace bistable {

void Activations::add(int64_t layer, const Batch& batch, const LayerWeights& weights, const LayerRecord& record) {
  const int64_t rows = batch.tree.rows();
  std::vector<float> chosen(2 * rows);
  for (const int64_t row : batch.rows) chosen[row] = 1;
  for (size_t first = 0; const int64_t length : batch.scored_lengths) {
    chosen[rows + batch.rows[first]] = 1;
    first += length;
  }
  const at::Tensor choice = to_tensor(chosen, record.attended.device()).view({2, rows});

  for (const auto& [role, input] : {std::pair{Role::kQkv, record.attention_norm.unit.mul(weights.attention_norm)},
                                    {Role::kAttentionOut, record.attended},
                                    {Role::kGateUp, record.mlp_norm.unit.mul(weights.mlp_norm)},
                                    {Role::kDown, record.activated}}) {
    // A few tokens carry values thousands of times the others', and would otherwise decide everything.
    const at::Tensor unit = input.div(input.norm(2, 1, true).clamp_min(1e-20));
    const at::Tensor sums = at::cat({unit.square().sum(0, true), choice.mm(unit)}).cpu();
    at::Tensor& total = sums_[{role, layer}];
    total = total.defined() ? total.add(sums) : sums;
  }
}

at::Tensor Activations::strength(WeightId id) const {
  const at::Tensor squares = sums_.at(id)[0];
  // A channel that is silent on the probes need not be silent on other text.
  return squares.div(squares.mean().clamp_min(1e-20)).add(1e-3).sqrt();
}

at::Tensor Activations::directions(WeightId id) const { return sums_.at(id).narrow(0, 1, 2).div(strength(id)); }

}  // namespace bistable
