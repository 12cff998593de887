#include "model/weight_source.h"

namespace bistable {

LayerWeights WeightSource::layer(int64_t index) {
  return {plain({Role::kAttentionNorm, index}),     projection({Role::kQkv, index}),
          projection({Role::kAttentionOut, index}), plain({Role::kMlpNorm, index}),
          projection({Role::kGateUp, index}),       projection({Role::kDown, index})};
}

HeadWeights WeightSource::head() {
  HeadWeights head{plain({Role::kFinalNorm}), {}};
  for (at::Tensor& tile : plain(head_id(architecture_)).split(kHeadTileTokens))
    head.tiles.emplace_back(std::move(tile));
  return head;
}

}  // namespace bistable
