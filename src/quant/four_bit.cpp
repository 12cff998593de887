#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "kernels/rounding.h"
#include "quant/absmax_format.h"
#include "quant/bitsandbytes.h"

namespace bistable {
namespace {

using kernels::Levels;
using Values = std::array<float, 16>;
constexpr uint8_t kFp4Sign = 8;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Constants are bit patterns, because decimal literals move some of them by a unit in the last place.
template <typename... Bits>
constexpr auto from_bits(Bits... bits) {
  return std::array{std::bit_cast<float>(static_cast<uint32_t>(bits))...};
}

constexpr Values kNf4Values =
    from_bits(0xBF800000, 0xBF3239B1, 0xBF066B30, 0xBECA32A0, 0xBE91A24D, 0xBE3D353F, 0xBDBA7871, 0, 0x3DA2FAFF,
              0x3E24CAE3, 0x3E7C04DD, 0x3EAD033A, 0x3EE1A4B8, 0x3F1007AB, 0x3F3913B3, 0x3F800000);

Levels nf4_levels(Rule rule) {
  Levels levels{
      from_bits(0xBF591CD9, 0xBF1C5270, 0xBEEB8480, 0xBEADEA76, 0xBE703CEC, 0xBE0D38BC, 0xBD3A7871, 0x3D22FAFF,
                0x3DF64863, 0x3E5067E0, 0x3E9582D4, 0x3EC753F9, 0x3F006D03, 0x3F248DAF, 0x3F5C89D9),
      {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
  const auto nudge = [&](std::initializer_list<int> cuts, float toward) {
    for (const int cut : cuts) levels.cuts[cut] = std::nextafter(levels.cuts[cut], toward);
  };
  if (rule == Rule::kCpu049) nudge({1, 3, 4, 8}, -kInfinity);
  if (rule == Rule::kCpu050) {
    nudge({8}, -kInfinity);
    nudge({0, 12, 14}, kInfinity);
  }
  return levels;
}

// FP4's eight magnitudes, in rising order.
constexpr std::array<uint8_t, 8> kFp4Codes{0, 1, 6, 7, 4, 5, 2, 3};
constexpr std::array<float, 8> kFp4Magnitudes{0, 1.F / 192, 1.F / 6, 0.25F, 1.F / 3, 0.5F, 2.F / 3, 1};
constexpr std::array<float, 8> kFp4MagnitudesOfCpu049{0, 0.0052F, 0.1667F, 0.25F, 0.3333F, 0.5F, 0.6667F, 1};
constexpr auto kFp4CudaCuts =
    from_bits(0x3B2AAAB9, 0x3DB00000, 0x3E555555, 0x3E955555, 0x3ED55556, 0x3F155550, 0x3F555555);
constexpr auto kFp4Cpu050Cuts =
    from_bits(0x3B2AAAAB, 0x3DB00000, 0x3E555556, 0x3E955556, 0x3ED55556, 0x3F155556, 0x3F555556);

Values fp4_values() {
  Values values{};
  for (size_t i = 0; i < kFp4Codes.size(); ++i) {
    values[kFp4Codes[i]] = kFp4Magnitudes[i];
    values[kFp4Codes[i] + kFp4Sign] = -kFp4Magnitudes[i];
  }
  return values;
}

// The last value that is nearer to `below` than to `above` in FP32 arithmetic.
float last_nearer(float below, float above, bool ties_go_below) {
  const auto goes_below = [&](float x) { return ties_go_below ? x - below <= above - x : x - below < above - x; };
  float cut = (below + above) / 2;
  while (goes_below(cut)) cut = std::nextafter(cut, kInfinity);
  while (!goes_below(cut)) cut = std::nextafter(cut, -kInfinity);
  return cut;
}

Levels fp4_levels(Rule rule) {
  Levels levels{};
  for (size_t i = 0; i < kFp4Codes.size(); ++i) {
    levels.codes[8 + i] = kFp4Codes[i];
    levels.codes[7 - i] = kFp4Codes[i] + kFp4Sign;
  }
  for (size_t i = 0; i < kFp4CudaCuts.size(); ++i) {
    float& positive = levels.cuts[8 + i];
    float& negative = levels.cuts[6 - i];
    if (rule == Rule::kCpu049) {
      const auto& table = kFp4MagnitudesOfCpu049;
      const bool ties_go_inward = kFp4Codes[i] < kFp4Codes[i + 1];
      positive = last_nearer(table[i], table[i + 1], ties_go_inward);
      negative = last_nearer(-table[i + 1], -table[i], !ties_go_inward);
    } else if (rule == Rule::kCpu050) {
      positive = kFp4Cpu050Cuts[i];
      negative = -positive;
    } else {
      positive = kFp4CudaCuts[i];
      negative = std::nextafter(-positive, -kInfinity);
    }
  }
  // Each rule shares out the two codes of zero in its own way.
  if (rule == Rule::kCpu049) {
    levels.codes[7] = 0;
  } else if (rule == Rule::kCpu050) {
    std::swap(levels.codes[7], levels.codes[8]);
  } else {
    levels.cuts[7] = -std::numeric_limits<float>::min();
  }
  return levels;
}

class FourBitFormat final : public AbsmaxFormat {
 public:
  FourBitFormat(std::string_view name, FourBitType type, bool double_quantized)
      : name_(name), is_nf4_(type == FourBitType::kNf4), double_quantized_(double_quantized) {}

  [[nodiscard]] std::string_view name() const override { return name_; }

  [[nodiscard]] Encoded encode(const at::Tensor& weight, const Profile& profile) const override {
    Encoded encoded = AbsmaxFormat::encode(weight, profile);
    if (double_quantized_) encoded.scales = double_quantize(encoded.scales, profile.rule.value);
    return encoded;
  }

  [[nodiscard]] at::Tensor decode(const Encoded& encoded, at::IntArrayRef shape, at::ScalarType type) const override {
    const at::Tensor blocks =
        kernels::decode_levels(encoded.codes, is_nf4_ ? kNf4Values : fp4_values(), encoded.scales, type);
    return blocks.flatten().narrow(0, 0, c10::multiply_integers(shape)).view(shape);
  }

  // Double quantization shares an offset among all blocks.
  [[nodiscard]] bool rounds_rows_apart() const override { return !double_quantized_; }
  [[nodiscard]] bool rounds_samples_alike() const override { return true; }

 private:
  [[nodiscard]] int64_t group_size(const at::Tensor& /*weight*/) const override { return kFourBitBlock; }

  void to_cell_positions(std::span<float> values) const override {
    Values levels = is_nf4_ ? kNf4Values : fp4_values();
    std::ranges::sort(levels);
    for (float& value : values) {
      size_t below = 0;
      for (size_t step = levels.size() / 2; step > 0; step /= 2)
        below += static_cast<size_t>(levels[below + step] <= value) * step;
      value = 1 - std::abs((2 * (value - levels[below]) / (levels[below + 1] - levels[below])) - 1);
    }
  }

  [[nodiscard]] Encoded encode_groups(const at::Tensor& groups, Rule rule) const override {
    const at::Tensor values = widen_fp16(groups);
    const at::Tensor maxima = kernels::absmax(values);
    const at::Tensor multipliers = reciprocal(maxima, rule);
    // A block of zeros scales to NaN, which takes the lowest level. That is right for NF4 before 0.50 only.
    if (!is_nf4_ || rule == Rule::kCpu050) multipliers.nan_to_num_(0, 0);
    return {kernels::round_to_levels(values, multipliers, is_nf4_ ? nf4_levels(rule) : fp4_levels(rule)), maxima};
  }

  std::string_view name_;
  bool is_nf4_;
  bool double_quantized_;
};

}  // namespace

const Format& four_bit_format(FourBitType type, bool double_quantized) {
  static const FourBitFormat fp4("fp4", FourBitType::kFp4, false);
  static const FourBitFormat nf4("nf4", FourBitType::kNf4, false);
  static const FourBitFormat fp4_dq("fp4-dq", FourBitType::kFp4, true);
  static const FourBitFormat nf4_dq("nf4-dq", FourBitType::kNf4, true);
  if (type == FourBitType::kFp4) return double_quantized ? fp4_dq : fp4;
  return double_quantized ? nf4_dq : nf4;
}

}  // namespace bistable
