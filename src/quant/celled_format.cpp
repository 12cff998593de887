#include "quant/celled_format.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <bit>
#include <bitset>

#include "kernels/device.h"
#include "kernels/rounding.h"

namespace bistable {
namespace {

constexpr uint16_t kSignBit = 0x8000;
constexpr uint16_t bits_of(float bf16_value) { return std::bit_cast<uint32_t>(bf16_value) >> 16; }
constexpr uint16_t magnitude_of(uint16_t bits) { return bits % kSignBit; }

// Outside these ranges FP16 overflows or drops to zero, and GPUs flush values that CPUs keep. Nothing there moves.
constexpr uint16_t kLeastWeight = bits_of(0x1p-24F);
constexpr uint16_t kLeastScale = bits_of(0x1p-14F);
constexpr uint16_t kGreatestScale = bits_of(65280);

uint16_t* bits_in(const at::Tensor& bf16) { return static_cast<uint16_t*>(bf16.data_ptr()); }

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

// The edges come from the encoder itself, which is run on every BF16 value that such a group can hold. When the sign
// decides the code, the gap around zero belongs to neither side.
cpu::Cells CelledFormat::cells_beside(uint16_t pivot) const {
  const int64_t half = magnitude_of(pivot) - kLeastWeight + 1;
  const at::Tensor values = at::empty({2 * half}, at::kBFloat16);
  const std::span bits(bits_in(values), values.numel());
  for (int64_t depth = 0; depth < half; ++depth) {
    bits[bits.size() - 1 - depth] = magnitude_of(pivot) - depth;
    bits[depth] = kSignBit + magnitude_of(pivot) - depth;
  }
  std::vector<uint8_t> starts(bits.size());
  mark_cell_starts(values, std::bit_cast<float>(uint32_t{pivot} << 16), starts);
  return {bits, starts};
}

void CelledFormat::learn_cells(std::span<const float> pivot_values) const {
  cells_.resize(size_t{1} << 16U);
  std::bitset<size_t{1} << 16U> met;
  std::vector<uint16_t> unknown;
  for (const float value : pivot_values) {
    const uint16_t pivot = bits_of(value);
    if (met[pivot] || magnitude_of(pivot) < kLeastScale || magnitude_of(pivot) > kGreatestScale) continue;
    met[pivot] = true;
    if (cells_[pivot].empty()) unknown.push_back(pivot);
  }
#pragma omp parallel for schedule(dynamic)
  for (const uint16_t pivot : unknown) cells_[pivot] = cells_beside(pivot);
}

void CelledFormat::narrow_to_cells(const at::Tensor& weight, const Box& box) const {
  TORCH_INTERNAL_ASSERT(weight.is_cpu() && weight.scalar_type() == at::kBFloat16 && weight.is_contiguous());
  const int64_t size = group_size(weight);
  const int64_t count = weight.numel();
  const std::vector<float> pivot_values = to_vector<float>(pivots(in_groups(weight)));
  const std::scoped_lock lock(cells_mutex_);
  learn_cells(pivot_values);

  const uint16_t* const weights = bits_in(weight);
  uint16_t* const lower = bits_in(box.lower);
  uint16_t* const upper = bits_in(box.upper);
  const cpu::Cells none;
#pragma omp parallel for
  for (int64_t group = 0; group < std::ssize(pivot_values); ++group) {
    const int64_t start = group * size;
    // A short last group stays as it is, because back ends scale it in different ways.
    const cpu::Cells& cells = start + size <= count ? cells_[bits_of(pivot_values[group])] : none;
    cells.narrow(std::span(weights + start, std::min(size, count - start)), lower + start, upper + start);
  }
}

}  // namespace bistable
