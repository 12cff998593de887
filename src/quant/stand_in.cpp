#include "quant/stand_in.h"

#include <cmath>
#include <numeric>

namespace bistable {

Encoded StandInFormat::encode(const at::Tensor& weight, const Profile& /*profile*/) const {
  const at::Tensor blocks = weight.to(at::kFloat).reshape({-1, std::gcd<int64_t, int64_t>(weight.size(-1), 32)});
  // Rounding to steps of one errs by 1/√12.
  const at::Tensor steps = blocks.square().mean(1, true).sqrt_().mul_(error_ * std::sqrt(12)).clamp_min_(1e-20);
  return {blocks.div(steps).round_(), steps};
}

at::Tensor StandInFormat::decode(const Encoded& encoded, at::IntArrayRef shape, at::ScalarType type) const {
  return encoded.codes.mul(encoded.scales).view(shape).to(type);
}

}  // namespace bistable
