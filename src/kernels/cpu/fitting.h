#pragma once

#include <cstdint>
#include <span>

// How llama.cpp's types fit a scale to each group of weights. Every rounding is where llama.cpp
// has it, so ggml's encoders are their oracle. They run on one thread.
namespace bistable::cpu {

inline constexpr int64_t kAffineGroup = 32;
inline constexpr int64_t kSymmetricGroup = 16;
inline constexpr int64_t kByteGroup = 32;
inline constexpr float kNegligible = 1e-15F;

struct CodeRange {
  int32_t least, most;
};

// Adding this leaves a number's nearest integer in the low bits, less kNearestBias. Large numbers wrap around.
inline constexpr float kNearestShift = 0x1.8p23F;
inline constexpr int32_t kNearestBits = 0x7FFFFF;
inline constexpr int32_t kNearestBias = 0x400000;

// A weight is about scale × code + base. The best trial's codes were the nearest to multiplier × (weight − origin).
struct Fit {
  float scale, base, multiplier, origin;
};

// Least squares, for the codes of each trial. Trial t spreads the group over top + first_offset + t / 10 steps.
void fit_affine(const float* weights, int32_t top, float first_offset, int trials, std::span<Fit> fits);
void fit_symmetric(const float* weights, CodeRange range, std::span<Fit> fits);

// The codes, less range.least, that suit each fit's scale and base. Those of its best trial where the scale is zero.
void encode_fitted(const float* weights, int64_t group, CodeRange range, std::span<const Fit> fits, uint8_t* codes);

// Spreads one group over -127 to 127, with ties going away from zero, and returns its scale.
float fit_bytes(const float* weights, int8_t* codes);

}  // namespace bistable::cpu
