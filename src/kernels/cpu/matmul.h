#pragma once

#include <span>
#include <vector>

#include "kernels/buffer.h"
#include "kernels/cpu/bodies.h"
#include "kernels/cpu/onednn.h"

// Matrix products: oneDNN's where the processor has wide instructions for the operands' type, and otherwise our own.
// Only ours take weights in several parts, or of another type than the rows that they multiply.
namespace bistable::cpu {

// Weights in the layout that the processor reads fastest.
struct PackedMatrix {
  at::Tensor bytes;
  std::shared_ptr<const onednn::Layout> layout;  // null for our own strips
  std::vector<Strip> strips;
};

// Each part is [outputs, inputs], and their outputs stand side by side.
std::shared_ptr<const PackedMatrix> pack(std::span<const at::Tensor> weights, Slab& room);
void multiply_by_weights(const at::Tensor& left, std::span<const at::Tensor> weights, const at::Tensor& output,
                         bool accumulate);

void matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& output, bool accumulate);
void matmul(const at::Tensor& left, const PackedMatrix& right, const at::Tensor& output, bool accumulate);

}  // namespace bistable::cpu
