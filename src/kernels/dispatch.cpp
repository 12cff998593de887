#include "kernels/dispatch.h"

#include <bitset>
#include <utility>

#include "core/error.h"

namespace bistable::kernels {
namespace {

thread_local Bodies cpu_bodies = Bodies::kTuned;
std::bitset<16> trusted_kernels;

}  // namespace

bool is_tuned(const at::Tensor& tensor) { return tensor.is_cpu() && cpu_bodies == Bodies::kTuned; }

bool takes_gpu_body(const at::Tensor& tensor, Kernel kernel) {
  return tensor.is_cpu() ? cpu_bodies == Bodies::kGpuPrograms : trusted_kernels.test(static_cast<size_t>(kernel));
}

void set_trusted(Kernel kernel, bool trusted) { trusted_kernels.set(static_cast<size_t>(kernel), trusted); }

void run(const at::Tensor& tensor, const gpu::Program& program) {
  if (tensor.is_cpu()) return gpu::run_on_host(program);
  const std::string complaint = gpu::launch(program, tensor.get_device());
  if (!complaint.empty()) fail("cannot start a kernel on {}: {}", tensor.device().str(), complaint);
}

CpuTakes::CpuTakes(Bodies bodies) : before_(std::exchange(cpu_bodies, bodies)) {}
CpuTakes::~CpuTakes() { cpu_bodies = before_; }

Matrix matrix_of(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  const bool bf16 = tensor.scalar_type() == at::kBFloat16;
  TORCH_INTERNAL_ASSERT(bf16 || tensor.scalar_type() == at::kFloat);
  TORCH_INTERNAL_ASSERT(tensor.dim() <= 2 && (tensor.size(-1) <= 1 || tensor.stride(-1) == 1));
  if (tensor.dim() == 1) return {tensor.data_ptr(), bf16, 1, tensor.size(0), tensor.size(0)};
  return {tensor.data_ptr(), bf16, tensor.size(0), tensor.size(1), tensor.stride(0)};
}

}  // namespace bistable::kernels
