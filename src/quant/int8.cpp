#include "kernels/rounding.h"
#include "quant/absmax_format.h"
#include "quant/bitsandbytes.h"

namespace bistable {
namespace {

class Int8Format final : public AbsmaxFormat {
 public:
  [[nodiscard]] std::string_view name() const override { return "int8"; }

  [[nodiscard]] at::Tensor decode(const Encoded& encoded, at::IntArrayRef /*shape*/,
                                  at::ScalarType type) const override {
    constexpr double kInverseCodeRange = 0.007874015718698502;
    return encoded.codes.mul(encoded.scales.unsqueeze(1)).mul(kInverseCodeRange).to(type);
  }

  [[nodiscard]] Linear operand(const Encoded& encoded, at::IntArrayRef /*shape*/,
                               at::ScalarType /*type*/) const override {
    return Linear::int8(encoded.codes, encoded.scales);
  }

  [[nodiscard]] Linear round_to_operand(const at::Tensor& weight, at::ScalarType /*type*/) const override {
    const at::Tensor codes = weight.new_empty(weight.sizes(), at::kBFloat16);
    const at::Tensor maxima = weight.new_empty({weight.size(0)}, at::kFloat);
    in_slices(weight, [&](const Slice& slice) {
      const Encoded encoded = encode_as_stored(slice(weight));
      slice(codes).copy_(encoded.codes);
      slice(maxima).copy_(encoded.scales);
    });
    return Linear::int8(codes, maxima);
  }

 private:
  [[nodiscard]] int64_t group_size(const at::Tensor& weight) const override { return weight.size(-1); }

  void to_cell_positions(std::span<float> values) const override { to_even_cell_positions(values, 127); }

  [[nodiscard]] Encoded encode_groups(const at::Tensor& groups, Rule rule) const override {
    const at::Tensor values = widen_fp16(cast_to(at::kHalf, groups));
    const at::Tensor maxima = kernels::absmax(values);
    // No back end divides 127 by the maximum, and the difference shows at ties.
    return {kernels::round_to_int8(values, reciprocal(maxima, rule).mul(127)), maxima};
  }
};

}  // namespace

const Format& int8_format() {
  static const Int8Format format;
  return format;
}

}  // namespace bistable
