#pragma once

#include <mutex>
#include <span>

#include "kernels/cpu/cells.h"
#include "quant/format.h"

namespace bistable {

// A format in which one weight of each group, its pivot, sets the scale. Every other weight's code then depends on
// its own value alone, so it has a cell.
class CelledFormat : public Format {
 public:
  [[nodiscard]] std::vector<float> cell_positions(const at::Tensor& weight) const override;
  [[nodiscard]] bool has_cells() const override { return true; }
  void narrow_to_cells(const at::Tensor& weight, const Box& box) const override;

 protected:
  [[nodiscard]] virtual int64_t group_size(const at::Tensor& weight) const = 0;
  // FP32. Without more said, each group's greatest magnitude.
  [[nodiscard]] virtual at::Tensor pivots(const at::Tensor& groups) const;
  // `values` are all that a group with this pivot can hold, in rising order. Marks those that start a cell.
  virtual void mark_cell_starts(const at::Tensor& values, float pivot, std::span<uint8_t> starts) const = 0;
  // Replaces values between -1 and 1, in units of their group's greatest magnitude.
  virtual void to_cell_positions(std::span<float> values) const = 0;

  // A short last group is filled up with zeros.
  [[nodiscard]] at::Tensor in_groups(const at::Tensor& weight) const;
  // The same for levels that lie evenly, `steps` of them from 0 to 1.
  static void to_even_cell_positions(std::span<float> values, float steps);

 private:
  [[nodiscard]] cpu::Cells cells_beside(uint16_t pivot) const;
  void learn_cells(std::span<const float> pivot_values) const;

  mutable std::mutex cells_mutex_;
  mutable std::vector<cpu::Cells> cells_;  // by the pivot's bits
};

}  // namespace bistable
