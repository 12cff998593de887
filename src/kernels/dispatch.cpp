#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

thread_local int definitions_only = 0;

}  // namespace

bool is_tuned(const at::Tensor& tensor) { return tensor.is_cpu() && definitions_only == 0; }

DefinitionsOnly::DefinitionsOnly() { ++definitions_only; }
DefinitionsOnly::~DefinitionsOnly() { --definitions_only; }

cpu::Matrix matrix_of(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  const bool bf16 = tensor.scalar_type() == at::kBFloat16;
  TORCH_INTERNAL_ASSERT(bf16 || tensor.scalar_type() == at::kFloat);
  TORCH_INTERNAL_ASSERT(tensor.dim() <= 2 && (tensor.size(-1) <= 1 || tensor.stride(-1) == 1));
  if (tensor.dim() == 1) return {tensor.data_ptr(), bf16, 1, tensor.size(0), tensor.size(0)};
  return {tensor.data_ptr(), bf16, tensor.size(0), tensor.size(1), tensor.stride(0)};
}

}  // namespace bistable::kernels
