#include "model/weight_source.h"

#include "kernels/device.h"

namespace bistable {

std::vector<Tiles::Tokens> Tiles::sort_out(const std::vector<int32_t>& tokens) const {
  std::vector<Tokens> by_tile(count);
  for (int64_t place = 0; const int32_t token : tokens) {
    by_tile.at(token / rows).places.push_back(place++);
    by_tile[token / rows].rows.push_back(token % rows);
  }
  return by_tile;
}

void WeightSource::embed(const std::vector<int32_t>& tokens, const at::Tensor& residual) {
  for (int64_t index = 0; const auto& [places, rows] : tiles().sort_out(tokens)) {
    // Asked for in any case, since another rank may need this one's share.
    const at::Tensor tile = plain({Role::kEmbedding, index++});
    if (rows.empty()) continue;
    residual.index_copy_(0, to_tensor(places, tile.device()),
                         tile.index_select(0, to_tensor(rows, tile.device())).to(at::kFloat));
  }
}

LayerWeights WeightSource::layer(int64_t index) {
  const auto biased = [&](Role role) {
    Linear linear = projection({role, index});
    if (has_bias(architecture_, role)) linear.set_bias(plain({role, index, true}));
    return linear;
  };
  const auto head_norm = [&](Role role) { return architecture_.head_norms ? plain({role, index}) : at::Tensor(); };
  return {plain({Role::kAttentionNorm, index}), biased(Role::kQkv),       biased(Role::kAttentionOut),
          plain({Role::kMlpNorm, index}),       biased(Role::kGateUp),    biased(Role::kDown),
          head_norm(Role::kQueryNorm),          head_norm(Role::kKeyNorm)};
}

}  // namespace bistable
