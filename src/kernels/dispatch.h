#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/gpu/programs.h"
#include "kernels/matrix.h"

// An operation takes its tuned CPU body, or its GPU body, or else its ATen definition.
namespace bistable::kernels {

// The groups in which GPU bodies are checked, and trusted.
enum class Kernel : uint8_t {
  kProducts,
  kNorms,
  kActivations,
  kAttention,
  kFlashAttention,
  kLogits,
  kAdam,
  kRounding,
  kRearranging
};

// Whether an operation on this tensor takes its tuned CPU body.
bool is_tuned(const at::Tensor& tensor);

// On a GPU, only once the kernel is trusted.
bool takes_gpu_body(const at::Tensor& tensor, Kernel kernel);
void set_trusted(Kernel kernel, bool trusted);

// On the device that holds `tensor`.
void run(const at::Tensor& tensor, const gpu::Program& program);

enum class Bodies : uint8_t { kTuned, kDefinitions, kGpuPrograms };

// While one lives, this thread's operations on the CPU take other bodies.
class CpuTakes {
 public:
  explicit CpuTakes(Bodies bodies);
  ~CpuTakes();
  CpuTakes(const CpuTakes&) = delete;
  CpuTakes& operator=(const CpuTakes&) = delete;

 private:
  Bodies before_;
};

// An FP32 or BF16 tensor as the bodies see it. A vector is one row, and an undefined tensor is empty.
Matrix matrix_of(const at::Tensor& tensor);

}  // namespace bistable::kernels
