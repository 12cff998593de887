#include "quant/absmax_format.h"

#include <ATen/ops/stack.h>

namespace bistable {

at::Tensor AbsmaxFormat::reciprocal(const at::Tensor& maxima, Rule rule) {
  at::Tensor exact = maxima.reciprocal();
  if (rule != Rule::kCudaLow && rule != Rule::kCudaHigh) return exact;
  const at::Tensor moved = exact.view(at::kInt).add(rule == Rule::kCudaLow ? -1 : 1).view(at::kFloat);
  return moved.where(maxima.gt(0), exact);
}

at::Tensor AbsmaxFormat::widen_fp16(const at::Tensor& values) {
  return values.scalar_type() == at::kHalf ? values.to(at::kFloat) : values;
}

Encoded AbsmaxFormat::encode(const at::Tensor& weight, const Profile& profile) const {
  return encode_groups(cast_to(profile.load_type.value, in_groups(weight)), profile.rule.value);
}

std::vector<Profile> AbsmaxFormat::profiles() const {
  return profiles_with({Rule::kCuda, Rule::kCudaLow, Rule::kCudaHigh, Rule::kCpu049, Rule::kCpu050});
}

void AbsmaxFormat::mark_cell_starts(const at::Tensor& values, float /*pivot*/, std::span<uint8_t> starts) const {
  // As profiles(): each rule, with a row for each way of loading, of which FP32 and BF16 are the same.
  const at::Tensor exact = values.to(at::kFloat);
  const at::Tensor loaded = at::stack({exact, widen_fp16(exact.to(at::kHalf))});
  for (const auto& [rule, name] : kRules) {
    const at::Tensor encoded = encode_groups(loaded, rule).codes;
    const auto* codes = static_cast<const uint8_t*>(encoded.const_data_ptr());
    const uint8_t* others = codes + starts.size();
#pragma omp simd
    for (size_t i = 1; i < starts.size(); ++i) starts[i] |= (codes[i] ^ codes[i - 1]) | (others[i] ^ others[i - 1]);
  }
}

}  // namespace bistable
