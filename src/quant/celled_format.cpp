#include "quant/celled_format.h"

#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "kernels/device.h"
#include "kernels/rounding.h"

namespace bistable {
namespace {

// An ordinal numbers the BF16 values in rising order, with zero at 0. The map from bits is its own inverse.
constexpr int16_t ordinal_or_bits(int value) {
  const int sign = value >> 15;
  return static_cast<int16_t>((value ^ (sign & 0x7FFF)) - sign);
}

constexpr int16_t bits_of(float bf16_value) { return static_cast<int16_t>(std::bit_cast<int32_t>(bf16_value) >> 16); }
constexpr int magnitude_of(int16_t bits) { return bits & 0x7FFF; }

// Outside these ranges FP16 overflows or drops to zero, and GPUs flush values that CPUs keep. Nothing there moves.
constexpr int16_t kLeastWeight = bits_of(0x1p-24F);
constexpr int16_t kLeastScale = bits_of(0x1p-14F);
constexpr int16_t kGreatestScale = bits_of(65280);

constexpr size_t place_of(int16_t bits, int greatest) {
  return (2 * (greatest - magnitude_of(bits))) + (bits < 0 ? 1 : 0);
}

int16_t* bits_in(const at::Tensor& bf16) { return static_cast<int16_t*>(bf16.data_ptr()); }

}  // namespace

at::Tensor CelledFormat::in_groups(const at::Tensor& weight) const {
  const int64_t size = group_size(weight);
  const int64_t missing = next_multiple(weight.numel(), size) - weight.numel();
  return (missing == 0 ? weight : at::constant_pad_nd(weight.flatten(), {0, missing})).reshape({-1, size});
}

at::Tensor CelledFormat::pivots(const at::Tensor& groups) const { return kernels::absmax(groups); }

std::vector<float> CelledFormat::cell_positions(const at::Tensor& weight) const {
  const at::Tensor groups = in_groups(weight).to(at::kFloat);
  std::vector<float> values = to_vector<float>(groups.div(kernels::absmax(groups).unsqueeze(1)));
  // Zeros go too: pruning is no crowding.
  std::erase_if(values, [](float value) { return !(std::abs(value) < 1) || value == 0; });
  to_cell_positions(values);
  return values;
}

void CelledFormat::to_even_cell_positions(std::span<float> values, float steps) {
  for (float& value : values) {
    const float level = std::abs(value) * steps;
    value = 1 - std::abs((2 * (level - static_cast<float>(static_cast<int>(level)))) - 1);
  }
}

// The edges come from the encoder itself, which is run on every BF16 value that such a group can hold.
CelledFormat::Cells CelledFormat::cells_beside(int16_t pivot) const {
  const int greatest = magnitude_of(pivot);
  std::vector<int16_t> values;
  for (int ordinal = -greatest; ordinal <= greatest; ordinal = ordinal == -kLeastWeight ? kLeastWeight : ordinal + 1)
    values.push_back(ordinal_or_bits(ordinal));
  std::vector<uint8_t> starts(values.size());
  mark_cell_starts(to_tensor(values, at::kCPU).view(at::kBFloat16), std::bit_cast<float>(pivot << 16), starts);

  // When the sign decides the code, the gap around zero belongs to neither side.
  Cells cells(values.size());
  for (size_t first = 0, end = 1; end <= values.size(); ++end) {
    if (end < values.size() && starts[end] == 0) continue;
    const Cell cell{ordinal_or_bits(values[first]), ordinal_or_bits(values[end - 1])};
    for (; first < end; ++first) cells[place_of(values[first], greatest)] = cell;
  }
  for (const int16_t extreme : {values.front(), values.back()})
    cells[place_of(extreme, greatest)] = {ordinal_or_bits(extreme), ordinal_or_bits(extreme)};
  return cells;
}

void CelledFormat::narrow_to_cells(const at::Tensor& weight, const Box& box) const {
  TORCH_INTERNAL_ASSERT(weight.is_cpu() && weight.scalar_type() == at::kBFloat16 && weight.is_contiguous());
  const int64_t size = group_size(weight);
  const int64_t count = weight.numel();
  const std::vector<float> pivot_values = to_vector<float>(pivots(in_groups(weight)));

  const std::scoped_lock lock(cells_mutex_);
  std::vector<const Cells*> by_pivot(size_t{1} << 16U);
  std::vector<std::pair<const int16_t, Cells>*> unknown;
  for (const float value : pivot_values) {
    const int16_t pivot = bits_of(value);
    const Cells*& cells = by_pivot[static_cast<uint16_t>(pivot)];
    if (cells != nullptr || magnitude_of(pivot) < kLeastScale || magnitude_of(pivot) > kGreatestScale) continue;
    const auto [entry, is_new] = cells_.try_emplace(pivot);
    if (is_new) unknown.push_back(&*entry);
    cells = &entry->second;
  }
#pragma omp parallel for schedule(dynamic)
  for (auto* entry : unknown) entry->second = cells_beside(entry->first);

  const int16_t* const weights = bits_in(weight);
  int16_t* const lower = bits_in(box.lower);
  int16_t* const upper = bits_in(box.upper);
#pragma omp parallel for
  for (int64_t start = 0; start < count; start += size) {
    const int16_t pivot = bits_of(pivot_values[start / size]);
    // A short last group stays as it is, because back ends scale it in different ways.
    const Cells* const cells = start + size <= count ? by_pivot[static_cast<uint16_t>(pivot)] : nullptr;
    const std::span<const Cell> known = cells != nullptr ? *cells : std::span<const Cell>();
    constexpr int64_t kAtOnce = 64;
    for (int64_t first = start, end = std::min(start + size, count); first < end; first += kAtOnce) {
      // Only the look-up goes weight by weight.
      std::array<Cell, kAtOnce> found;
      const int64_t length = std::min(kAtOnce, end - first);
      for (int64_t i = 0; i < length; ++i) {
        const int16_t bits = weights[first + i];
        const size_t place = place_of(bits, magnitude_of(pivot));
        found[i] = place < known.size() ? known[place] : Cell{ordinal_or_bits(bits), ordinal_or_bits(bits)};
      }
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) {
        lower[first + i] = ordinal_or_bits(std::max(ordinal_or_bits(lower[first + i]), found[i].lower));
        upper[first + i] = ordinal_or_bits(std::min(ordinal_or_bits(upper[first + i]), found[i].upper));
      }
    }
  }
}

}  // namespace bistable
