#include "quant/scheme.h"

#include <algorithm>
#include <limits>

namespace bistable {

Scheme for_projections(const Format& format) {
  return {std::string(format.name()),
          [&format](const Part& part) { return part.use >= Use::kValues ? &format : nullptr; }};
}

bool can_move(const Part& part, std::span<const Scheme* const> schemes) {
  return std::ranges::all_of(schemes, [&](const Scheme* scheme) { return scheme->has_cells_for(part); });
}

Box box_around(const at::Tensor& weight, const Part& part, std::span<const Scheme* const> schemes) {
  if (!can_move(part, schemes)) return {weight, weight};
  constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  Box box{weight.new_full(weight.sizes(), -kUnbounded), weight.new_full(weight.sizes(), kUnbounded)};
  for (const Scheme* scheme : schemes) scheme->format_for(part)->narrow_to_cells(weight, box);
  return box;
}

}  // namespace bistable
