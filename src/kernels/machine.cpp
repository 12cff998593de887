#include "kernels/machine.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>
#include <hwy/targets.h>
#include <malloc.h>

#include "core/environment.h"
#include "kernels/cpu/onednn.h"
#include "kernels/device.h"
#include "library_versions.h"

namespace bistable {

void prepare_process() {
  setenv("THP_MEM_ALLOC_ENABLE", "1", /*overwrite=*/0);
  // Temporary tensors then reuse the heap's pages, where fresh ones would have to be zeroed.
  constexpr int kLargestFromTheHeap = 32 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargestFromTheHeap);
  mallopt(M_TRIM_THRESHOLD, 2 * kLargestFromTheHeap);
  // Highway gives better instruction sets lower bits.
  if (variable({"ATEN_CPU_CAPABILITY"}) == "avx2") hwy::DisableTargets(HWY_AVX2 - 1);
}

Json describe_machine() {
  Json machine;
  for (int gpu = -1; gpu < gpu_count(); ++gpu) {
    const std::string name = gpu < 0 ? "cpu" : fmt::format("cuda:{}", gpu);
    machine["devices"].push_back({{"name", name}, {"bytes", memory_of(open_device(name))}});
  }
  for (const int64_t target : hwy::SupportedAndGeneratedTargets())
    machine["instruction_sets"].push_back(hwy::TargetName(target));
  machine["bf16_instructions"] = cpu::onednn::suits(at::kBFloat16);
  machine["threads"] = at::get_num_threads();
  for (const auto& [library, version] : kLibraryVersions)
    machine["libraries"][library] = version.empty() ? Json() : Json(version);
  return machine;
}

}  // namespace bistable
