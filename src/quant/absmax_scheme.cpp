#include "quant/absmax_scheme.h"

#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "kernels/device.h"
#include "kernels/rounding.h"

namespace bistable {
namespace {

// An ordinal numbers the BF16 values in rising order, with zero at 0. The map from bits is its own inverse.
constexpr int16_t ordinal_or_bits(int16_t value) {
  return value < 0 ? static_cast<int16_t>(std::numeric_limits<int16_t>::min() - value) : value;
}

constexpr int16_t ordinal_of(float bf16_value) {
  return static_cast<int16_t>(std::bit_cast<int32_t>(bf16_value) >> 16);
}

// Outside these ranges FP16 overflows or drops to zero, and GPUs flush values that CPUs keep. Nothing there moves.
constexpr int16_t kLeastWeight = ordinal_of(0x1p-24F);
constexpr int16_t kLeastScale = ordinal_of(0x1p-14F);
constexpr int16_t kGreatestScale = ordinal_of(65280);

// The last start that is at most `ordinal`. Weights fall at random, so a search with branches is several times slower.
const int16_t* cell_of(const std::vector<int16_t>& starts, int16_t ordinal) {
  const int16_t* cell = starts.data();
  for (size_t count = starts.size(); count > 1; count -= count / 2) {
    cell += static_cast<size_t>(cell[count / 2] <= ordinal) * (count / 2);
  }
  return cell;
}

int16_t* bits_of(const at::Tensor& bf16) { return static_cast<int16_t*>(bf16.data_ptr()); }

}  // namespace

bool AbsmaxScheme::rounds(std::string_view tensor_name) const { return tensor_name.ends_with("_proj.weight"); }

at::Tensor AbsmaxScheme::reciprocal(const at::Tensor& maxima, Rule rule) {
  at::Tensor exact = maxima.reciprocal();
  if (rule != Rule::kCudaLow && rule != Rule::kCudaHigh) return exact;
  const at::Tensor moved = exact.view(at::kInt).add(rule == Rule::kCudaLow ? -1 : 1).view(at::kFloat);
  return moved.where(maxima.gt(0), exact);
}

at::Tensor AbsmaxScheme::widen_fp16(const at::Tensor& values) {
  return values.scalar_type() == at::kHalf ? values.to(at::kFloat) : values;
}

at::Tensor AbsmaxScheme::in_groups(const at::Tensor& weight) const {
  const int64_t size = group_size(weight);
  const int64_t missing = (size - (weight.numel() % size)) % size;
  return (missing == 0 ? weight : at::constant_pad_nd(weight.flatten(), {0, missing})).reshape({-1, size});
}

Encoded AbsmaxScheme::encode(const at::Tensor& weight, const Profile& profile) const {
  return encode_groups(in_groups(weight).to(profile.load_type.value), profile.rule.value);
}

std::vector<float> AbsmaxScheme::cell_positions(const at::Tensor& weight) const {
  const at::Tensor groups = in_groups(weight).to(at::kFloat);
  std::vector<float> values = to_vector<float>(groups.div(kernels::absmax(groups).unsqueeze(1)));
  // Zeros go too: pruning is no crowding.
  std::erase_if(values, [](float value) { return !(std::abs(value) < 1) || value == 0; });
  to_cell_positions(values);
  return values;
}

// The first ordinal of each cell, and one past the last cell, in a group whose greatest magnitude is `greatest`.
// The edges come from the encoder itself, which is run on every BF16 value that such a group can hold.
const std::vector<int16_t>& AbsmaxScheme::cell_starts(int16_t greatest) const {
  std::vector<int16_t>& starts = cell_starts_[greatest];
  if (!starts.empty()) return starts;

  std::vector<int16_t> values;
  for (auto ordinal = static_cast<int16_t>(-greatest); ordinal <= greatest; ++ordinal) {
    if (std::abs(ordinal) >= kLeastWeight) values.push_back(ordinal_or_bits(ordinal));
  }
  const at::Tensor group = to_tensor(values, at::kCPU).view(at::kBFloat16).unsqueeze(0);
  std::vector<uint8_t> changes(values.size());
  for (const Profile& profile : every_profile()) {
    const at::Tensor encoded = encode_groups(group.to(profile.load_type.value), profile.rule.value).codes;
    const auto* codes = static_cast<const uint8_t*>(encoded.const_data_ptr());
    for (size_t i = 1; i < values.size(); ++i) changes[i] |= codes[i] ^ codes[i - 1];
  }

  starts.push_back(static_cast<int16_t>(-greatest));
  for (size_t i = 1; i < values.size(); ++i) {
    if (changes[i] == 0) continue;
    // When the sign decides the code, the gap around zero belongs to neither side.
    if (values[i] == kLeastWeight) starts.push_back(1 - kLeastWeight);
    starts.push_back(ordinal_or_bits(values[i]));
  }
  starts.push_back(static_cast<int16_t>(greatest + 1));
  return starts;
}

void AbsmaxScheme::narrow_to_cells(const at::Tensor& weight, const Box& box) const {
  TORCH_INTERNAL_ASSERT(weight.is_cpu() && weight.scalar_type() == at::kBFloat16 && weight.is_contiguous());
  const int64_t size = group_size(weight);
  const int64_t count = weight.numel();
  const std::vector<float> maxima = to_vector<float>(kernels::absmax(in_groups(weight)));

  // A short last group stays as it is, because back ends scale it in different ways.
  std::vector<const std::vector<int16_t>*> cells(maxima.size());
  const std::scoped_lock lock(cells_mutex_);
  for (int64_t group = 0; group < count / size; ++group) {
    const int16_t greatest = ordinal_of(maxima[group]);
    if (greatest >= kLeastScale && greatest <= kGreatestScale) cells[group] = &cell_starts(greatest);
  }

  const int16_t* const weights = bits_of(weight);
  int16_t* const lower = bits_of(box.lower);
  int16_t* const upper = bits_of(box.upper);
#pragma omp parallel for
  for (int64_t start = 0; start < count; start += size) {
    const std::vector<int16_t>* const starts = cells[start / size];
    const int16_t greatest = ordinal_of(maxima[start / size]);
    for (int64_t i = start; i < std::min(start + size, count); ++i) {
      const int16_t ordinal = ordinal_or_bits(weights[i]);
      if (starts == nullptr || std::abs(ordinal) < kLeastWeight || std::abs(ordinal) == greatest) {
        lower[i] = upper[i] = weights[i];
        continue;
      }
      const int16_t* const cell = cell_of(*starts, ordinal);
      lower[i] = ordinal_or_bits(std::max(ordinal_or_bits(lower[i]), cell[0]));
      upper[i] = ordinal_or_bits(std::min(ordinal_or_bits(upper[i]), static_cast<int16_t>(cell[1] - 1)));
    }
  }
}

}  // namespace bistable
