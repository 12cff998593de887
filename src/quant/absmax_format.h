#pragma once

#include "quant/celled_format.h"

namespace bistable {

// What bitsandbytes' formats share: groups that are scaled by their greatest magnitude. The codes are
// [groups, weights in a group], a byte each, and the scales are [groups] in FP32.
class AbsmaxFormat : public CelledFormat {
 public:
  [[nodiscard]] Encoded encode(const at::Tensor& weight, const Profile& profile) const override;
  [[nodiscard]] std::vector<Profile> profiles() const override;

 protected:
  // `groups` holds the values as loaded. A row's codes depend only on its values and its greatest magnitude.
  [[nodiscard]] virtual Encoded encode_groups(const at::Tensor& groups, Rule rule) const = 0;

  static at::Tensor reciprocal(const at::Tensor& maxima, Rule rule);
  // The same values, in a type that the kernels take.
  static at::Tensor widen_fp16(const at::Tensor& values);

 private:
  void mark_cell_starts(const at::Tensor& values, float pivot, std::span<uint8_t> starts) const override;
};

}  // namespace bistable
