#include "quant/scheme.h"

#include <limits>

namespace bistable {

Box box_around(const at::Tensor& weight, std::string_view tensor_name, std::span<const Scheme* const> schemes) {
  constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  Box box{weight.new_full(weight.sizes(), -kUnbounded), weight.new_full(weight.sizes(), kUnbounded)};
  for (const Scheme* scheme : schemes) {
    // A scheme that leaves a tensor alone would show any change to it.
    if (!scheme->rounds(tensor_name)) return {weight, weight};
    scheme->narrow_to_cells(weight, box);
  }
  return box;
}

}  // namespace bistable
