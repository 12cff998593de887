#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>

// The calls into oneDNN. In a build without it, it suits nothing.
namespace bistable::cpu::onednn {

// Whether the processor has AVX-512 for products of this type.
bool suits(at::ScalarType type);

// A view of a packed right-hand operand.
struct Layout;

std::shared_ptr<const Layout> pack(const at::Tensor& right, const std::function<void*(int64_t bytes)>& allocate);
void product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& result, bool accumulate);
void product(const at::Tensor& left, const Layout& right, const at::Tensor& result, bool accumulate);

}  // namespace bistable::cpu::onednn
