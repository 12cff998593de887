#include "train/memory.h"

#include <algorithm>

#include "core/error.h"
#include "kernels/device.h"
#include "ranks/ranks.h"
#include "train/parameters.h"

namespace bistable {

void require_room(std::string_view label, const Architecture& model, const at::TensorOptions& options,
                  std::span<const Scheme* const> schemes, int64_t max_tokens, int64_t ranks) {
  constexpr int64_t kMostRanksTried = 4096;
  const int64_t one_pair =
      2 * std::min(max_tokens, model.context) * Decoder::bytes_per_token(model, options, model.layers - 1);
  const auto needed = [&](int64_t count) {
    return Parameters::bytes_needed(model, options, schemes, count) + one_pair + Head::kMostKeptBytes;
  };
  const int64_t available = memory_of(options.device());
  if (needed(ranks) <= available) return;
  int64_t enough = 2 * ranks;
  while (enough <= kMostRanksTried && needed(enough) > available) enough *= 2;
  const auto gigabytes = [](int64_t bytes) { return static_cast<double>(bytes) / 1e9; };
  fail(
      "{} needs {:.1f} GB on each of {} rank{}, but {} has {:.1f} GB for one. {}Of that need, {:.1f} GB goes with "
      "--max-tokens",
      label, gigabytes(needed(ranks)), ranks, ranks == 1 ? "" : "s", options.device().str(), gigabytes(available),
      enough > kMostRanksTried
          ? ""
          : fmt::format("It would fit {} ranks with as much each (mpirun -n {}). ", enough, enough),
      gigabytes(one_pair));
}

int64_t activation_budget(at::Device device) {
  // A CPU gains nothing from more, and a budget that never varies keeps its results the same bytes.
  constexpr int64_t kOnACpu = int64_t{1} << 30;
  if (device.is_cpu()) return kOnACpu;
  // The rest is for the allocator's gaps, and for NCCL.
  const std::vector<Json> all = ranks::collect_json((memory_of(device) - Head::kMostKeptBytes) / 100 * 85);
  return ranks::broadcast(all.empty() ? Json() : std::ranges::min(all));
}

}  // namespace bistable
