#include "quant/format.h"

#include <numeric>

#include "kernels/jobs.h"

namespace bistable {

int64_t rows_in_whole_blocks(int64_t width) { return kFourBitBlock / std::gcd(width, kFourBitBlock); }

at::Tensor cast_to(at::ScalarType type, const at::Tensor& values) {
  return (values.is_cpu() && values.scalar_type() != type ? values.to(at::kFloat) : values).to(type);
}

int64_t Format::rows_at_once(const at::Tensor& weight) const {
  if (!weight.is_cpu() || weight.dim() != 2 || weight.numel() == 0 || !rounds_rows_apart()) return weight.size(0);
  constexpr int64_t kWeightsAtOnce = 1 << 16;
  const int64_t width = weight.size(1);
  return next_multiple(std::max<int64_t>(kWeightsAtOnce / width, 1), rows_in_whole_blocks(width));
}

void Format::in_slices(const at::Tensor& weight, const std::function<void(const Slice&)>& use) const {
  const int64_t step = rows_at_once(weight);
  Jobs(next_multiple(weight.size(0), step) / step, 0, weight.device()).run([&](int64_t job, int /*worker*/) {
    use([&](const at::Tensor& matrix) { return matrix.slice(0, job * step, (job + 1) * step); });
  });
}

at::Tensor Format::round(const at::Tensor& weight, at::ScalarType type) const {
  if (rows_at_once(weight) >= weight.size(0)) return decode(encode_as_stored(weight), weight.sizes(), type);
  at::Tensor rounded = weight.new_empty(weight.sizes(), type);
  in_slices(weight, [&](const Slice& slice) {
    const at::Tensor rows = slice(rounded);
    rows.copy_(decode(encode_as_stored(slice(weight)), rows.sizes(), type));
  });
  return rounded;
}

}  // namespace bistable
