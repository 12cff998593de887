#pragma once

#include "kernels/cpu/onednn.h"

// Matrix products. A processor without BF16 instructions multiplies the same values in FP32.
namespace bistable::cpu {

// Null if this build cannot.
std::shared_ptr<const PackedMatrix> pack(const at::Tensor& right);

void matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& output, bool accumulate);
void matmul(const at::Tensor& left, const PackedMatrix& right, const at::Tensor& output, bool accumulate);

}  // namespace bistable::cpu
