#include "quant/ggml_encoders.h"

#include <c10/util/Half.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "kernels/cpu/fitting.h"

namespace bistable {
namespace {

using cpu::Fit;
constexpr int64_t kSuperBlock = 256;
using BlockCodes = std::array<uint8_t, kSuperBlock>;

int32_t nearest_integer(float value) {
  return (std::bit_cast<int32_t>(value + cpu::kNearestShift) & cpu::kNearestBits) - cpu::kNearestBias;
}

struct BlockWriter {
  uint8_t* next;

  void byte(int value) { *next++ = static_cast<uint8_t>(value); }
  void half(c10::Half value) {
    byte(value.x);
    byte(value.x >> 8);
  }

  // kBits of each code, from kFirstBit on. The codes that share a byte lie kStride apart.
  template <int kFirstBit, int kBits, int kStride>
  void fields(const BlockCodes& codes) {
    constexpr int kInAByte = 8 / kBits;
    for (int start = 0; start < kSuperBlock; start += kInAByte * kStride) {
      std::array<uint8_t, kStride> bytes{};
      for (int field = 0; field < kInAByte; ++field) {
        for (int i = 0; i < kStride; ++i)
          bytes[i] |= ((codes[start + (field * kStride) + i] >> kFirstBit) & ((1 << kBits) - 1)) << (field * kBits);
      }
      next = std::ranges::copy(bytes, next).out;
    }
  }
};

// One member of eight fits, times `sign`, as six bits each under a shared unit. The fits take the rounded values.
struct SixBitScales {
  SixBitScales(std::span<Fit> fits, float Fit::* member, float sign) {
    constexpr uint8_t kTop = 63;
    float greatest = 0;
    for (const Fit& fit : fits) greatest = std::max(greatest, sign * fit.*member);
    unit = greatest / kTop;
    const float multiplier = greatest > 0 ? kTop / greatest : 0;
    for (size_t i = 0; i < codes.size(); ++i) {
      codes[i] = std::min(kTop, static_cast<uint8_t>(nearest_integer(multiplier * sign * fits[i].*member)));
      fits[i].*member = sign * static_cast<float>(unit) * static_cast<float>(codes[i]);
    }
  }

  c10::Half unit{};
  std::array<uint8_t, kSuperBlock / cpu::kAffineGroup> codes{};
};

void encode_affine(std::span<const float> weights, int bits, float first_offset, int trials, BlockWriter out) {
  constexpr int64_t kGroups = kSuperBlock / cpu::kAffineGroup;
  const int32_t top = (1 << bits) - 1;
  std::vector<Fit> all(weights.size() / cpu::kAffineGroup);
  cpu::fit_affine(weights.data(), top, first_offset, trials, all);
  for (size_t first = 0; first < all.size(); first += kGroups) {
    const std::span fits(&all[first], kGroups);
    const SixBitScales scales(fits, &Fit::scale, 1);
    const SixBitScales bases(fits, &Fit::base, -1);
    BlockCodes codes;
    cpu::encode_fitted(&weights[first * cpu::kAffineGroup], cpu::kAffineGroup, {0, top}, fits, codes.data());
    out.half(scales.unit);
    out.half(bases.unit);
    for (const auto& six : {scales.codes, bases.codes}) {
      for (int i = 0; i < 4; ++i) out.byte(six[i] + (64 * (six[i + 4] / 16)));
    }
    for (int i = 4; i < 8; ++i) out.byte((scales.codes[i] % 16) + (16 * (bases.codes[i] % 16)));
    if (bits == 5) out.fields<4, 1, 32>(codes);
    out.fields<0, 4, 32>(codes);
  }
}

}  // namespace

void encode_q4_k(std::span<const float> weights, uint8_t* bytes) { encode_affine(weights, 4, -1, 21, {bytes}); }
void encode_q5_k(std::span<const float> weights, uint8_t* bytes) { encode_affine(weights, 5, -0.5, 16, {bytes}); }

void encode_q6_k(std::span<const float> weights, uint8_t* bytes) {
  constexpr int64_t kGroups = kSuperBlock / cpu::kSymmetricGroup;
  constexpr cpu::CodeRange kRange{-32, 31};
  std::vector<Fit> all(weights.size() / cpu::kSymmetricGroup);
  cpu::fit_symmetric(weights.data(), kRange, all);
  BlockWriter out{bytes};
  for (size_t first = 0; first < all.size(); first += kGroups) {
    const std::span fits(&all[first], kGroups);
    float pivot = 0;
    for (const Fit& fit : fits) pivot = std::abs(fit.scale) > std::abs(pivot) ? fit.scale : pivot;
    c10::Half unit{};
    std::array<int8_t, kGroups> scales{};
    BlockCodes codes{};
    if (std::abs(pivot) >= cpu::kNegligible) {
      const float multiplier = -128 / pivot;
      unit = 1 / multiplier;
      for (int64_t i = 0; i < kGroups; ++i) {
        scales[i] = static_cast<int8_t>(std::min(127, nearest_integer(multiplier * fits[i].scale)));
        fits[i].scale = static_cast<float>(unit) * static_cast<float>(scales[i]);
      }
      cpu::encode_fitted(&weights[first * cpu::kSymmetricGroup], cpu::kSymmetricGroup, kRange, fits, codes.data());
    }
    out.fields<0, 4, 64>(codes);
    out.fields<4, 2, 32>(codes);
    for (const int8_t scale : scales) out.byte(scale);
    out.half(unit);
  }
}

void encode_q8_0(std::span<const float> weights, uint8_t* bytes) {
  std::array<int8_t, cpu::kByteGroup> codes{};
  BlockWriter out{bytes};
  for (size_t first = 0; first < weights.size(); first += codes.size()) {
    out.half(cpu::fit_bytes(&weights[first], codes.data()));
    out.next = std::ranges::copy(codes, out.next).out;
  }
}

}  // namespace bistable
