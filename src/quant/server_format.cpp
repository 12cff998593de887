#include "quant/server_format.h"

#include <ATen/ops/constant_pad_nd.h>

#include <cmath>

#include "kernels/device.h"

namespace bistable {
namespace {

using Element = ServerFormat::Element;

// Evenly spaced up to `even_below`, and from there on a floating-point number.
struct ElementLevels {
  float least, greatest;
  int mantissa_bits;
  float even_below;

  [[nodiscard]] at::Tensor step_at(const at::Tensor& floats) const {
    constexpr int32_t kExponent = 0x7F800000;
    return floats.view(at::kInt)
        .bitwise_and(kExponent)
        .view(at::kFloat)
        .clamp_min_(even_below / 2)
        .mul_(std::ldexp(1, -mantissa_bits));
  }

  // Ties go to the even level. The result has the type of `values`.
  [[nodiscard]] at::Tensor nearest(const at::Tensor& values) const {
    const at::Tensor floats = values.to(at::kFloat).clamp(least, greatest);
    const at::Tensor step = step_at(floats);
    return floats.div_(step).round_().mul_(step).to(values.scalar_type());
  }
};

constexpr ElementLevels kE4m3{-448, 448, 3, 0x1p-5F};
constexpr ElementLevels kE2m1{-6, 6, 1, 2};

ElementLevels levels_of(Element element) {
  if (element == Element::kInt4) return {-8, 7, 7, 256};
  if (element == Element::kInt8) return {-128, 127, 7, 256};
  return element == Element::kFp8 ? kE4m3 : kE2m1;
}

// A GPU would multiply by the reciprocal of a plain number.
at::Tensor divided(const at::Tensor& values, float divisor) { return values.div(values.new_full({1}, divisor)); }

// The power of two that brings the greatest magnitude to at most 7.
at::Tensor microscales(const at::Tensor& maxima) {
  constexpr int32_t kQuarter = 0x00200000;
  constexpr int32_t kExponent = 0x7F800000;
  const at::Tensor powers = maxima.to(at::kFloat).view(at::kInt).add(kQuarter).bitwise_and_(kExponent).view(at::kFloat);
  return powers.mul(0.25).clamp_min_(0x1p-127).to(maxima.scalar_type());
}

// Each block's scale is itself rounded to FP8, under one for the whole matrix.
at::Tensor two_level_scales(const at::Tensor& maxima) {
  constexpr float kForZero = 0.125;
  const at::Tensor whole =
      maxima.max().reciprocal().mul(kE4m3.greatest * kE2m1.greatest).nan_to_num_(1, 1).to(at::kFloat).view({1});
  const at::Tensor scales = kE4m3.nearest(divided(maxima, kE2m1.greatest).mul(whole));
  return scales.masked_fill_(scales.eq(0), kForZero).div_(whole);
}

at::Tensor per_block(const at::Tensor& scales) { return scales.view({scales.size(0), 1, scales.size(1), 1}); }

at::Tensor as_matrix(const at::Tensor& blocks, at::IntArrayRef shape) {
  return blocks.flatten(0, 1).flatten(1).narrow(0, 0, shape[0]).narrow(1, 0, shape[1]).contiguous();
}

}  // namespace

struct ServerFormat::Scaled {
  at::Tensor values, scales, zero_points;
};

std::array<int64_t, 2> ServerFormat::block_counts(at::IntArrayRef shape) const {
  const auto count = [](int64_t size, int64_t block) {
    return block == kWhole ? 1 : next_multiple(size, block) / block;
  };
  return {count(shape[0], layout_.block_rows), count(shape[1], layout_.block_columns)};
}

at::Tensor ServerFormat::in_blocks(const at::Tensor& matrix) const {
  const auto [down, across] = block_counts(matrix.sizes());
  const int64_t rows = down == 1 ? matrix.size(0) : layout_.block_rows;
  const int64_t columns = across == 1 ? matrix.size(1) : layout_.block_columns;
  const std::array<int64_t, 4> padding{0, (across * columns) - matrix.size(1), 0, (down * rows) - matrix.size(0)};
  return (padding[1] + padding[3] == 0 ? matrix : at::constant_pad_nd(matrix, padding))
      .reshape({down, rows, across, columns});
}

ServerFormat::Scaled ServerFormat::scale(const at::Tensor& weight) const {
  const at::Tensor blocks = in_blocks(weight);
  const ElementLevels levels = levels_of(layout_.element);
  const float range = levels.greatest - levels.least;
  Scaled scaled;
  if (!layout_.symmetric) {
    const at::Tensor least = blocks.amin({1, 3}).clamp_max(0);
    scaled.scales = divided(blocks.amax({1, 3}).clamp_min(0).sub(least), range);
    scaled.zero_points = levels.nearest(least.div(scaled.scales).neg().add(levels.least)).nan_to_num_(0);
  } else if (const at::Tensor maxima = blocks.abs().amax({1, 3}); layout_.element == Element::kMxfp4) {
    scaled.scales = microscales(maxima);
  } else {
    scaled.scales = layout_.element == Element::kNvfp4 ? two_level_scales(maxima) : divided(maxima, range / 2);
  }
  // Any scale serves a block of zeros.
  scaled.scales.masked_fill_(scaled.scales.eq(0), 1);
  scaled.values = blocks.div(per_block(scaled.scales));
  if (!layout_.symmetric) scaled.values.add_(per_block(scaled.zero_points));
  return scaled;
}

Encoded ServerFormat::encode(const at::Tensor& weight, const Profile& profile) const {
  const Scaled scaled = scale(weight.to(profile.load_type.value));
  const at::Tensor levels = as_matrix(levels_of(layout_.element).nearest(scaled.values), weight.sizes());
  return {layout_.symmetric ? levels : shifted(levels, scaled.zero_points), scaled.scales};
}

at::Tensor ServerFormat::shifted(const at::Tensor& levels, const at::Tensor& zero_points) const {
  return as_matrix(in_blocks(levels).sub(per_block(zero_points)), levels.sizes());
}

at::Tensor ServerFormat::decode(const Encoded& encoded, at::IntArrayRef shape, at::ScalarType type) const {
  const at::Tensor levels = in_blocks(encoded.codes).to(encoded.scales.scalar_type());
  return as_matrix(levels.mul(per_block(encoded.scales)), shape).to(type);
}

bool ServerFormat::rounds_rows_apart() const { return layout_.block_rows == 1 && layout_.element != Element::kNvfp4; }

std::vector<float> ServerFormat::cell_positions(const at::Tensor& weight) const {
  // The quotients that the library rounds have too few digits to place a weight within its cell.
  const at::Tensor scales = per_block(scale(weight).scales.to(at::kFloat));
  const at::Tensor values = as_matrix(in_blocks(weight).div(scales), weight.sizes()).abs_();
  const ElementLevels levels = levels_of(layout_.element);
  std::vector<float> positions =
      to_vector<float>(values.div(levels.step_at(values))
                           .frac_()
                           .mul_(2)
                           .sub_(1)
                           .abs_()
                           .neg_()
                           .add_(1)
                           .masked_fill_(values.eq(0).logical_or_(values.gt(0.99 * levels.greatest)), -1));
  std::erase_if(positions, [](float position) { return !(position >= 0); });
  return positions;
}

}  // namespace bistable
