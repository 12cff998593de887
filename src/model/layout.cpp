#include "model/layout.h"

#include <fmt/format.h>

namespace bistable {

WeightId head_id(const Architecture& model, int64_t tile) {
  return {model.tied_head ? Role::kEmbedding : Role::kHead, tile};
}

bool has_bias(const Architecture& model, Role role) {
  if (role == Role::kGateUp || role == Role::kDown) return model.mlp_bias;
  return (role == Role::kQkv && model.qkv_bias) || (role == Role::kAttentionOut && model.attention_out_bias);
}

std::vector<WeightId> all_weights(const Architecture& model) {
  std::vector<WeightId> ids{{Role::kEmbedding}};
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    for (const Role role : {Role::kAttentionNorm, Role::kQkv, Role::kQueryNorm, Role::kKeyNorm, Role::kAttentionOut,
                            Role::kMlpNorm, Role::kGateUp, Role::kDown}) {
      if (model.head_norms || (role != Role::kQueryNorm && role != Role::kKeyNorm)) ids.push_back({role, layer});
      if (has_bias(model, role)) ids.push_back({role, layer, true});
    }
  }
  ids.push_back({Role::kFinalNorm});
  if (!model.tied_head) ids.push_back({Role::kHead});
  return ids;
}

std::vector<Part> parts_of(const Architecture& model, WeightId id) {
  const auto part = [&](std::string_view name, std::vector<int64_t> shape, Use use = Use::kOtherProjection) {
    if (id.bias) shape.resize(1);
    if (shape.size() == 1) use = Use::kVector;
    return Part{fmt::format("model.layers.{}.{}.{}", id.layer, name, id.bias ? "bias" : "weight"),
                std::move(shape),
                use,
                id.layer,
                model.layers,
                model.heads.group()};
  };
  const int64_t hidden = model.hidden;
  switch (id.role) {
    case Role::kEmbedding:
      return {
          {std::string(kEmbeddingName), {model.vocabulary, hidden}, model.tied_head ? Use::kHead : Use::kEmbedding}};
    case Role::kAttentionNorm:
      return {part("input_layernorm", {hidden})};
    case Role::kQkv:
      return {part("self_attn.q_proj", {model.heads.query_width(), hidden}),
              part("self_attn.k_proj", {model.heads.key_width(), hidden}),
              part("self_attn.v_proj", {model.heads.key_width(), hidden}, Use::kValues)};
    case Role::kQueryNorm:
      return {part("self_attn.q_norm", {model.heads.size})};
    case Role::kKeyNorm:
      return {part("self_attn.k_norm", {model.heads.size})};
    case Role::kAttentionOut:
      return {part("self_attn.o_proj", {hidden, model.heads.query_width()}, Use::kAttentionOut)};
    case Role::kMlpNorm:
      return {part("post_attention_layernorm", {hidden})};
    case Role::kGateUp:
      return {part("mlp.gate_proj", {model.intermediate, hidden}), part("mlp.up_proj", {model.intermediate, hidden})};
    case Role::kDown:
      return {part("mlp.down_proj", {hidden, model.intermediate}, Use::kDown)};
    case Role::kFinalNorm:
      return {{"model.norm.weight", {hidden}, Use::kVector}};
    case Role::kHead:
      return {{std::string(kHeadName), {model.vocabulary, hidden}, Use::kHead}};
  }
  return {};
}

std::vector<int64_t> stacked_shape(std::span<const Part> parts) {
  std::vector<int64_t> shape = parts.front().shape;
  for (const Part& part : parts.subspan(1)) shape[0] += part.shape[0];
  return shape;
}

std::vector<Part> all_parts(const Architecture& model) {
  std::vector<Part> parts;
  for (const WeightId id : all_weights(model)) {
    for (Part& part : parts_of(model, id)) parts.push_back(std::move(part));
  }
  return parts;
}

int64_t parameter_count(const Architecture& model) {
  int64_t count = 0;
  for (const Part& part : all_parts(model)) count += part.shape[0] * part.row_size();
  return count;
}

}  // namespace bistable
