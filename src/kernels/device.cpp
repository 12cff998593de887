#include "kernels/device.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <omp.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/error.h"
#include "kernels/checks.h"

namespace bistable {
namespace {

int index_on_machine = 0;
int sharing_machine = 1;

void prepare_gpu(at::Device device) {
  static int prepared = -1;
  if (prepared == device.index()) return;
  at::empty({1}, device);  // which starts CUDA
  at::accelerator::setDeviceIndex(device.index());
  at::globalContext().setAllowBF16ReductionCuBLAS(false);
  // The checks are thousands of tiny operations. On a busy host, each would wait for a thread that is not running.
  const int threads = at::get_num_threads();
  omp_set_num_threads(1);
  for (const auto& [kernel, problem] : kernels::check_kernels(device)) {
    if (!problem.empty()) spdlog::warn("{}: {} will run as its slower definition: {}", device.str(), kernel, problem);
  }
  omp_set_num_threads(threads);
  prepared = static_cast<unsigned char>(device.index());
}

}  // namespace

void share_machine(int index, int count) {
  index_on_machine = index;
  sharing_machine = count;
}

int gpu_count() { return at::hasCUDA() ? static_cast<int>(at::getNumGPUs()) : 0; }

std::string chosen_device(const std::string& name) {
  if (name != "auto") return name;
  return gpu_count() > 0 ? "cuda" : "cpu";
}

at::Device open_device(const std::string& name) {
  const std::string chosen = chosen_device(name);
  if (chosen == "cpu") return at::kCPU;
  if (chosen != "cuda" && !chosen.starts_with("cuda:"))
    fail("unknown device '{}': use auto, cpu, cuda or cuda:N", name);
  if (gpu_count() == 0) fail("device {} is not available: this needs a GPU and a build against a CUDA libtorch", name);
  at::Device device(chosen);
  if (!device.has_index()) device.set_index(static_cast<at::DeviceIndex>(index_on_machine % gpu_count()));
  if (device.index() >= gpu_count()) fail("device {} is not available: this machine has {} GPUs", name, gpu_count());
  prepare_gpu(device);
  return device;
}

void set_threads(int64_t count) {
  if (count < 0 || count > kMostThreads) fail("--threads must be from 0 to {}", kMostThreads);
  const int64_t own_share =
      std::clamp<int64_t>(sysconf(_SC_NPROCESSORS_ONLN) / sharing_machine, 1, omp_get_max_threads());
  // Setting them also starts a pool that we never use, whose threads spin for a while.
  if (const auto wanted = static_cast<int>(count > 0 ? count : own_share); wanted != at::get_num_threads())
    at::set_num_threads(wanted);
}

int64_t memory_of(at::Device device) {
  if (device.is_cuda()) {
    at::accelerator::emptyCache();
    return static_cast<int64_t>(at::accelerator::getMemoryInfo(device.index()).first);
  }
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (int64_t container = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> container)
    bytes = std::min(bytes, container);
  return bytes / sharing_machine;
}

Tf32Products::Tf32Products(bool allowed) { at::globalContext().setAllowTF32CuBLAS(allowed); }
Tf32Products::~Tf32Products() { at::globalContext().setAllowTF32CuBLAS(false); }

}  // namespace bistable
