#include "quant/format.h"

namespace bistable {
namespace {

class CastFormat final : public Format {
 public:
  CastFormat(std::string_view name, at::ScalarType type) : name_(name), type_(type) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] Encoded encode(const at::Tensor& weight, const Profile& profile) const override {
    return {cast_to(type_, cast_to(profile.load_type.value, weight)), weight.new_empty({0})};
  }
  [[nodiscard]] at::Tensor decode(const Encoded& encoded, at::IntArrayRef /*shape*/,
                                  at::ScalarType type) const override {
    return encoded.codes.to(type, /*non_blocking=*/false, /*copy=*/true);
  }
  // FP16 holds the BF16 values that a fine-tune starts from, so it undoes part of any honest one in FP32.
  [[nodiscard]] bool errs_by_chance() const override { return type_ != at::kHalf; }

 private:
  std::string_view name_;
  at::ScalarType type_;
};

}  // namespace

const Format& cast_format(at::ScalarType type) {
  static const CastFormat single("F32", at::kFloat);
  static const CastFormat half("F16", at::kHalf);
  static const CastFormat brain("BF16", at::kBFloat16);
  if (type == at::kFloat) return single;
  return type == at::kHalf ? half : brain;
}

}  // namespace bistable
