#include "kernels/device.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <omp.h>

#include <algorithm>
#include <utility>

#include "core/error.h"

namespace bistable {

at::Device open_device(const std::string& name) {
  if (name == "cpu") return at::kCPU;
  if (name != "cuda" && !name.starts_with("cuda:")) fail("unknown device '{}': use cpu, cuda or cuda:N", name);
  if (!at::hasCUDA()) fail("device {} is not available: this needs a GPU and a build against a CUDA libtorch", name);
  const at::Device device(name);
  if (std::cmp_greater_equal(std::max<int>(device.index(), 0), at::getNumGPUs())) {
    fail("device {} is not available: this machine has {} GPUs", name, at::getNumGPUs());
  }
  at::globalContext().setAllowBF16ReductionCuBLAS(false);
  return device;
}

void set_threads(int64_t count) { at::set_num_threads(count > 0 ? static_cast<int>(count) : omp_get_max_threads()); }

}  // namespace bistable
