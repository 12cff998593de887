#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "quant/scheme.h"

namespace bistable {

// What bitsandbytes' schemes share: they round each layer's projections, in groups scaled by their greatest magnitude.
class AbsmaxScheme : public Scheme {
 public:
  [[nodiscard]] bool rounds(std::string_view tensor_name) const override;
  [[nodiscard]] Encoded encode(const at::Tensor& weight, const Profile& profile) const override;
  [[nodiscard]] std::vector<float> cell_positions(const at::Tensor& weight) const override;
  void narrow_to_cells(const at::Tensor& weight, const Box& box) const override;

 protected:
  [[nodiscard]] virtual int64_t group_size(const at::Tensor& weight) const = 0;
  // `groups` has the load type. A row's codes depend only on its values and its greatest magnitude.
  [[nodiscard]] virtual Encoded encode_groups(const at::Tensor& groups, Rule rule) const = 0;

  // Replaces values between -1 and 1, in units of their group's greatest magnitude.
  virtual void to_cell_positions(std::span<float> values) const = 0;

  static at::Tensor reciprocal(const at::Tensor& maxima, Rule rule);
  // The same values, in a type that the kernels take.
  static at::Tensor widen_fp16(const at::Tensor& values);

 private:
  [[nodiscard]] at::Tensor in_groups(const at::Tensor& weight) const;
  [[nodiscard]] const std::vector<int16_t>& cell_starts(int16_t greatest) const;

  mutable std::mutex cells_mutex_;
  mutable std::map<int16_t, std::vector<int16_t>> cell_starts_;
};

}  // namespace bistable
