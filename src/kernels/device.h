#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include <string>
#include <vector>

namespace bistable {

// "cpu", "cuda" or "cuda:N". Fails if this build or machine lacks it.
at::Device open_device(const std::string& name);

// Zero leaves one thread for each processor.
void set_threads(int64_t count);

// Does not wait for the device's queue. CUDA has read unpinned memory by the time that the call returns.
inline at::Tensor send_to(at::Device device, const at::Tensor& tensor, bool copy = false) {
  return tensor.to(tensor.options().device(device), /*non_blocking=*/tensor.is_cpu(), copy);
}

template <typename Value>
at::Tensor to_tensor(const std::vector<Value>& values, at::Device device) {
  const auto options = at::TensorOptions().dtype<Value>();
  return send_to(device, at::from_blob(const_cast<Value*>(values.data()), {std::ssize(values)}, options),
                 /*copy=*/true);
}

template <typename Value>
std::vector<Value> to_vector(const at::Tensor& tensor) {
  const at::Tensor host = tensor.to(at::kCPU, c10::CppTypeToScalarType<Value>::value).contiguous();
  return {host.const_data_ptr<Value>(), host.const_data_ptr<Value>() + host.numel()};
}

}  // namespace bistable
