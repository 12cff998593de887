#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/cpu/matrix.h"

namespace bistable::kernels {

// Whether an operation on this tensor takes its tuned CPU body. Otherwise it takes its ATen definition.
bool is_tuned(const at::Tensor& tensor);

// While one lives, the CPU takes the ATen definitions too, as any other device does.
class DefinitionsOnly {
 public:
  DefinitionsOnly();
  ~DefinitionsOnly();
  DefinitionsOnly(const DefinitionsOnly&) = delete;
  DefinitionsOnly& operator=(const DefinitionsOnly&) = delete;
};

// An FP32 or BF16 tensor as the CPU bodies see it. A vector is one row, and an undefined tensor is empty.
cpu::Matrix matrix_of(const at::Tensor& tensor);

}  // namespace bistable::kernels
