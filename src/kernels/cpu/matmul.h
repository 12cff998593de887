#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

// Matrix products on oneDNN. A processor without BF16 instructions multiplies the same values in FP32.
namespace bistable::cpu {

bool has_bf16_instructions();

// A right-hand operand in the layout that the processor reads fastest.
struct PackedMatrix;
std::shared_ptr<const PackedMatrix> pack(const at::Tensor& right);

void matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& output, bool accumulate);
void matmul(const at::Tensor& left, const PackedMatrix& right, const at::Tensor& output, bool accumulate);

}  // namespace bistable::cpu
