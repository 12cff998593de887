#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/device.h"
#include "quant/bitsandbytes.h"

namespace bistable {
namespace {

// bitsandbytes' "dynamic" 8-bit type: seven decades, each cut twice as finely as the one below.
std::vector<float> dynamic_map() {
  std::vector<float> map{0, 1};
  for (int decade = 0; decade < 7; ++decade) {
    const int steps = 1 << decade;
    const float width = (1 - 0.1F) / static_cast<float>(steps);
    // As torch.linspace does it: each half from its own end.
    const auto point = [&](int i) {
      return i < (steps + 1) / 2 ? std::fma(width, static_cast<float>(i), 0.1F)
                                 : std::fma(-width, static_cast<float>(steps - i), 1.F);
    };
    for (int i = 0; i < steps; ++i) {
      const float value = (point(i) + point(i + 1)) / 2 * static_cast<float>(std::pow(10.0, decade - 6));
      map.insert(map.end(), {value, -value});
    }
  }
  std::ranges::sort(map);
  return map;
}

float nearest(const std::vector<float>& map, float value, Rule rule) {
  if (rule == Rule::kCpu050) {
    constexpr float kGrid = 65535;
    value = -1 + (2 * std::floor(((value + 1) * 0.5F * kGrid) + 0.5F) / kGrid);
  }
  const auto above = std::clamp(std::ranges::lower_bound(map, value), map.begin() + 1, map.end() - 1);
  const auto below = above - 1;
  if (rule == Rule::kCpu049) return value - *below <= *above - value ? *below : *above;
  const float middle = (*below + *above) / 2;
  const bool tie_goes_up = rule != Rule::kCpu050 && (above - map.begin()) % 2 == 0;
  return value > middle || (value == middle && tie_goes_up) ? *above : *below;
}

}  // namespace

at::Tensor double_quantize(const at::Tensor& scales, Rule rule) {
  constexpr size_t kBlock = 256;
  std::vector<float> map = dynamic_map();
  if (rule == Rule::kCpu049) map.front() = -1;
  const auto offset = scales.mean().item<float>();
  std::vector<float> values = to_vector<float>(scales.sub(offset));
  for (size_t start = 0; start < values.size(); start += kBlock) {
    const std::span block = std::span(values).subspan(start, std::min(kBlock, values.size() - start));
    const float greatest = std::abs(std::ranges::max(block, {}, [](float value) { return std::abs(value); }));
    const float multiplier = greatest > 0 ? 1 / greatest : 0;
    for (float& value : block) value = (nearest(map, value * multiplier, rule) * greatest) + offset;
  }
  return to_tensor(values, scales.device());
}

}  // namespace bistable
