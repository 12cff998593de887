#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include <string>
#include <vector>

namespace bistable {

inline constexpr const char* kDeviceHelp = "cpu, cuda, cuda:N, or auto for a GPU if there is one";

// Says that this process is one of `count` on its machine, which share out its processors, memory and GPUs.
void share_machine(int index, int count);

// Those that this build can use.
int gpu_count();

// "auto" becomes "cuda" if there is a GPU, and otherwise "cpu". Any other name stays.
std::string chosen_device(const std::string& name);

// "auto", "cpu", "cuda" or "cuda:N". Fails if this build or machine lacks it. A GPU's kernels are checked first.
at::Device open_device(const std::string& name);

inline constexpr int64_t kMostThreads = 1024;

// Zero leaves one thread for each processor.
void set_threads(int64_t count);

// The bytes that this process may count on: its share of the machine's memory, or what is free on a GPU.
int64_t memory_of(at::Device device);

// While one lives, a GPU may round the operands of FP32 products to TF32.
class Tf32Products {
 public:
  explicit Tf32Products(bool allowed);
  ~Tf32Products();
  Tf32Products(const Tf32Products&) = delete;
  Tf32Products& operator=(const Tf32Products&) = delete;
};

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
