#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>

// The arithmetic of quantizers. `groups` is an FP32 or BF16 matrix whose rows each share a scale; scales are FP32.
namespace bistable::kernels {

at::Tensor absmax(const at::Tensor& groups);

// The nearest integer to value × multiplier, ties to even, and 0 for NaN.
at::Tensor round_to_int8(const at::Tensor& groups, const at::Tensor& multipliers);

// Sixteen levels in rising order. A value's level is the number of cuts that it strictly exceeds.
struct Levels {
  std::array<float, 15> cuts;
  std::array<uint8_t, 16> codes;
};

// The code of value × multiplier, a byte each.
at::Tensor round_to_levels(const at::Tensor& groups, const at::Tensor& multipliers, const Levels& levels);

// values[code] × scale, rounded once to `type`.
at::Tensor decode_levels(const at::Tensor& codes, const std::array<float, 16>& values, const at::Tensor& scales,
                         at::ScalarType type);

// LLM.int8()'s rounding of each token. Entries under `threshold` become codes, and their greatest magnitude goes to
// `maxima` [rows, 1]. The others, the outliers, are scaled alike but not rounded to integers.
void round_activations(const at::Tensor& input, float threshold, const at::Tensor& codes, const at::Tensor& maxima);

// sums × row scale × column scale × factor, written or added to `output`.
void rescale(const at::Tensor& sums, const at::Tensor& row_scales, const at::Tensor& column_scales, float factor,
             bool accumulate, const at::Tensor& output);

}  // namespace bistable::kernels
