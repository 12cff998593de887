#pragma once

#include <functional>
#include <span>
#include <string>

#include "quant/format.h"

namespace bistable {

// What quantizers tell tensors apart by. An embedding that is also the head counts as the head.
enum class Use : uint8_t { kVector, kEmbedding, kHead, kValues, kAttentionOut, kDown, kOtherProjection };

// A tensor as a checkpoint stores it.
struct Part {
  std::string name;
  std::vector<int64_t> shape;
  Use use = Use::kOtherProjection;
  int64_t layer = 0;
  int64_t layers = 1;       // of its model
  int64_t query_group = 1;  // its model's query heads for each key head

  [[nodiscard]] int64_t row_size() const { return shape.size() == 2 ? shape[1] : 1; }
};

// A way of rounding a model. Boxes, evaluation, proofs and scans know a quantizer through this alone.
struct Scheme {
  std::string name;
  std::function<const Format*(const Part&)> format_for;  // null for a tensor that stays as it is

  // Whether the tensor can change while its rounding does not.
  [[nodiscard]] bool has_cells_for(const Part& part) const {
    const Format* format = format_for(part);
    return format != nullptr && format->has_cells();
  }
};

// One format for each layer's matrices, and no other change.
Scheme for_projections(const Format& format);

bool can_move(const Part& part, std::span<const Scheme* const> schemes);

// Where every scheme keeps its codes and scales for `weight`, which holds whole groups of the part's rows.
Box box_around(const at::Tensor& weight, const Part& part, std::span<const Scheme* const> schemes);

}  // namespace bistable
