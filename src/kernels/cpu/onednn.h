#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

// The calls into oneDNN. A build without it has no BF16 instructions, and packs nothing.
namespace bistable::cpu {

bool has_bf16_instructions();

// A right-hand operand in the layout that the processor reads fastest.
struct PackedMatrix;

namespace onednn {

// Without AVX-512, libtorch's BLAS is about a seventh faster on weights that are not packed.
bool beats_blas();

std::shared_ptr<const PackedMatrix> pack(const at::Tensor& right);
void product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& result, bool accumulate);
void product(const at::Tensor& left, const PackedMatrix& right, const at::Tensor& result, bool accumulate);

}  // namespace onednn
}  // namespace bistable::cpu
