#pragma once

#include "quant/format.h"

namespace bistable {

// For a type that can only be decoded: even steps that err about as much, relative to each block's size.
class StandInFormat final : public Format {
 public:
  explicit StandInFormat(double error) : error_(error) {}

  [[nodiscard]] std::string_view name() const override { return "stand-in"; }
  [[nodiscard]] Encoded encode(const at::Tensor& weight, const Profile& profile) const override;
  [[nodiscard]] at::Tensor decode(const Encoded& encoded, at::IntArrayRef shape, at::ScalarType type) const override;

 private:
  double error_;
};

}  // namespace bistable
