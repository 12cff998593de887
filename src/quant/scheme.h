#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <string_view>

#include "kernels/linear.h"
#include "quant/profile.h"

namespace bistable {

struct Encoded {
  at::Tensor codes;   // [groups, weights in a group], a byte each; a short last group is filled up with zero weights
  at::Tensor scales;  // [groups], FP32
};

// The least and the greatest BF16 value that each weight may take.
struct Box {
  at::Tensor lower;
  at::Tensor upper;
};

// A way of rounding weights. Boxes, evaluation and proofs know a quantizer through this alone.
class Scheme {
 public:
  virtual ~Scheme() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual bool rounds(std::string_view tensor_name) const = 0;
  [[nodiscard]] virtual Encoded encode(const at::Tensor& weight, const Profile& profile) const = 0;
  [[nodiscard]] virtual at::Tensor decode(const Encoded& encoded, at::IntArrayRef shape, at::ScalarType type) const = 0;

  // The rounded matrix as inference multiplies it, with BF16 activations.
  [[nodiscard]] virtual Linear operand(const Encoded& encoded, at::IntArrayRef shape) const {
    return Linear(decode(encoded, shape, at::kBFloat16));
  }

  // How far each weight lies from the centre of its cell, 0, toward an edge, 1. Those that set a scale are left out.
  [[nodiscard]] virtual std::vector<float> cell_positions(const at::Tensor& weight) const = 0;

  // Narrows `box` to the cell of each weight: the values at which no code or scale changes under any profile.
  // `weight` is BF16, on the CPU.
  virtual void narrow_to_cells(const at::Tensor& weight, const Box& box) const = 0;
};

// Where every scheme that rounds this tensor keeps its codes and scales.
Box box_around(const at::Tensor& weight, std::string_view tensor_name, std::span<const Scheme* const> schemes);

}  // namespace bistable
