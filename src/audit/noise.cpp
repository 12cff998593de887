#include "audit/noise.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>

#include "model/checkpoint_writer.h"

namespace bistable {

void write_noisy_copy(const Checkpoint& source, double sigma, uint64_t seed, const fs::path& folder) {
  const at::Generator generator = at::detail::createCPUGenerator(seed);
  write_changed_copy(folder, source, [&](const std::string& name) {
    const at::Tensor stored = source.tensor(name);
    return name.ends_with("_proj.weight") ? at::randn(stored.sizes(), generator).mul_(sigma).add_(stored) : stored;
  });
}

}  // namespace bistable
