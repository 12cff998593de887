#include "quant/celled_format.h"

#include <ATen/Parallel.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <bit>
#include <bitset>
#include <numeric>

#include "kernels/device.h"
#include "kernels/rounding.h"

namespace bistable {
namespace {

// An ordinal numbers the BF16 values in rising order, with zero at 0. The map from bits is its own inverse.
constexpr int16_t ordinal_or_bits(int16_t value) {
  const auto sign = static_cast<int16_t>(value >> 15);
  return static_cast<int16_t>((value ^ (sign & 0x7FFF)) - sign);
}

constexpr int16_t bits_of(float bf16_value) { return static_cast<int16_t>(std::bit_cast<int32_t>(bf16_value) >> 16); }
constexpr int magnitude_of(int16_t bits) { return bits & 0x7FFF; }

// Outside these ranges FP16 overflows or drops to zero, and GPUs flush values that CPUs keep. Nothing there moves.
constexpr int16_t kLeastWeight = bits_of(0x1p-24F);
constexpr int16_t kLeastScale = bits_of(0x1p-14F);
constexpr int16_t kGreatestScale = bits_of(65280);

constexpr uint16_t place_of(int16_t bits, int greatest) {
  return static_cast<uint16_t>((2 * (greatest - magnitude_of(bits))) + (static_cast<uint16_t>(bits) >> 15U));
}

int16_t* bits_in(const at::Tensor& bf16) { return static_cast<int16_t*>(bf16.data_ptr()); }

// The groups from `first` to `end`, sorted by their pivots' last bits.
std::vector<int64_t> like_pivots_together(std::span<const float> pivots, int64_t first, int64_t end) {
  constexpr size_t kBuckets = 1024;
  const auto bucket = [&](int64_t group) { return static_cast<uint16_t>(bits_of(pivots[group])) % kBuckets; };
  std::array<int64_t, kBuckets> places{};
  for (int64_t group = first; group < end; ++group) ++places[bucket(group)];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), int64_t{0});
  std::vector<int64_t> order(end - first);
  for (int64_t group = first; group < end; ++group) order[places[bucket(group)]++] = group;
  return order;
}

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
    values.push_back(ordinal_or_bits(static_cast<int16_t>(ordinal)));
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

void CelledFormat::learn_cells(std::span<const float> pivot_values) const {
  cells_.resize(size_t{1} << 16U);
  std::bitset<size_t{1} << 16U> met;
  std::vector<int16_t> unknown;
  for (const float value : pivot_values) {
    const int16_t pivot = bits_of(value);
    const auto index = static_cast<uint16_t>(pivot);
    if (met[index] || magnitude_of(pivot) < kLeastScale || magnitude_of(pivot) > kGreatestScale) continue;
    met[index] = true;
    if (cells_[index].empty()) unknown.push_back(pivot);
  }
#pragma omp parallel for schedule(dynamic)
  for (const int16_t pivot : unknown) cells_[static_cast<uint16_t>(pivot)] = cells_beside(pivot);
}

// Only the look-up goes weight by weight. A weight that `cells` lacks stays where it is.
void CelledFormat::narrow_group(const int16_t* weights, int64_t count, int16_t pivot, std::span<const Cell> cells,
                                int16_t* lower, int16_t* upper) {
  constexpr int64_t kAtOnce = 64;
  constexpr Cell kNone{};
  const Cell* const table = cells.empty() ? &kNone : cells.data();
  const auto known = static_cast<uint16_t>(cells.size());
  const auto greatest = static_cast<int16_t>(magnitude_of(pivot));
  for (; count > 0; count -= kAtOnce, weights += kAtOnce, lower += kAtOnce, upper += kAtOnce) {
    const int64_t length = std::min(kAtOnce, count);
    std::array<uint16_t, kAtOnce> places;
    std::array<Cell, kAtOnce> found;
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) {
      const uint16_t place = place_of(weights[i], greatest);
      places[i] = place < known ? place : 0;
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < length; ++i) found[i] = table[places[i]];
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) {
      const bool is_known = place_of(weights[i], greatest) < known;
      const int16_t own = ordinal_or_bits(weights[i]);
      const int16_t least = found[i].lower;
      const int16_t most = found[i].upper;
      const int16_t floor = is_known ? least : own;
      const int16_t ceiling = is_known ? most : own;
      const int16_t low = ordinal_or_bits(lower[i]);
      const int16_t high = ordinal_or_bits(upper[i]);
      lower[i] = ordinal_or_bits(low < floor ? floor : low);
      upper[i] = ordinal_or_bits(high > ceiling ? ceiling : high);
    }
  }
}

void CelledFormat::narrow_to_cells(const at::Tensor& weight, const Box& box) const {
  TORCH_INTERNAL_ASSERT(weight.is_cpu() && weight.scalar_type() == at::kBFloat16 && weight.is_contiguous());
  const int64_t size = group_size(weight);
  const int64_t count = weight.numel();
  const std::vector<float> pivot_values = to_vector<float>(pivots(in_groups(weight)));
  const std::scoped_lock lock(cells_mutex_);
  learn_cells(pivot_values);

  const int16_t* const weights = bits_in(weight);
  int16_t* const lower = bits_in(box.lower);
  int16_t* const upper = bits_in(box.upper);
  // Groups with the same pivot go together, so that its cells stay in the cache.
  constexpr int64_t kWeightsAtOnce = int64_t{1} << 19;
  constexpr size_t kGroupsAhead = 4;
  const int64_t groups = std::ssize(pivot_values);
  const int64_t parts = next_multiple((count / kWeightsAtOnce) + 1, at::get_num_threads());
#pragma omp parallel for
  for (int64_t part = 0; part < parts; ++part) {
    const std::vector<int64_t> order =
        like_pivots_together(pivot_values, groups * part / parts, groups * (part + 1) / parts);
    for (size_t i = 0; i < order.size(); ++i) {
      const int64_t upcoming = order[std::min(i + kGroupsAhead, order.size() - 1)] * size;
      for (const int16_t* values : std::initializer_list<const int16_t*>{weights, lower, upper}) {
        __builtin_prefetch(values + upcoming);
        __builtin_prefetch(values + std::min(upcoming + 32, count));
      }
      const int64_t start = order[i] * size;
      const int16_t pivot = bits_of(pivot_values[order[i]]);
      // A short last group stays as it is, because back ends scale it in different ways.
      const auto cells = start + size <= count ? std::span(cells_[static_cast<uint16_t>(pivot)]) : std::span<Cell>();
      narrow_group(weights + start, std::min(size, count - start), pivot, cells, lower + start, upper + start);
    }
  }
}

}  // namespace bistable
