#pragma once

#include "kernels/buffer.h"
#include "kernels/cpu/onednn.h"

// Matrix products: oneDNN's where the processor has wide instructions for the operands' type, and otherwise our own.
namespace bistable::cpu {

// A right-hand operand in the layout that the processor reads fastest.
struct PackedMatrix {
  at::Tensor bytes;
  std::shared_ptr<const onednn::Layout> layout;  // null for our own strips
};

std::shared_ptr<const PackedMatrix> pack(const at::Tensor& right, Slab& room);

void matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& output, bool accumulate);
void matmul(const at::Tensor& left, const PackedMatrix& right, const at::Tensor& output, bool accumulate);

}  // namespace bistable::cpu
