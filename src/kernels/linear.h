#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "kernels/buffer.h"

namespace bistable {
namespace cpu {
struct PackedMatrix;
}

namespace kernels {

// output = left × right, summed in FP32. The operands are both FP32 or both BF16, and either may be a transposed
// view. The output has their type or FP32, and must be FP32 to accumulate.
void matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& output, bool accumulate = false);

}  // namespace kernels

// A weight matrix [outputs, inputs], ready to multiply rows of activations.
class Linear {
 public:
  Linear() = default;
  explicit Linear(const at::Tensor& weight) : parts_{weight}, outputs_(weight.size(0)) {}

  // For activations of this type. The weight is used where it lies, if the product can read it there.
  static Linear stored(const at::Tensor& weight, at::ScalarType type);

  // LLM.int8() on INT8 codes and each row's greatest magnitude. Outlier columns are chosen for each token alone.
  static Linear int8(const at::Tensor& codes, at::Tensor row_maxima);

  // One matrix whose outputs are those of `parts`, side by side.
  static Linear stack(const std::vector<Linear>& parts);

  // Trades weight() for a layout that multiplies faster, where the device has one.
  void prepack(Slab& room);
  // If so, packing would take fresh memory, which only many passes repay.
  [[nodiscard]] bool is_read_in_place() const { return in_place_; }

  void set_bias(at::Tensor bias) { bias_ = std::move(bias); }

  void multiply(const at::Tensor& input, const at::Tensor& output) const { apply(input, output, false); }
  void multiply_add(const at::Tensor& input, const at::Tensor& output) const { apply(input, output, true); }

  [[nodiscard]] const at::Tensor& weight() const { return parts_.front(); }
  [[nodiscard]] int64_t outputs() const { return outputs_; }

 private:
  void apply(const at::Tensor& input, const at::Tensor& output, bool accumulate) const;
  void int8_product(const at::Tensor& input, const at::Tensor& output, bool accumulate) const;
  void product(const at::Tensor& input, const at::Tensor& output, bool accumulate) const;

  std::vector<at::Tensor> parts_;  // several only for our own CPU product
  at::Tensor bias_;
  bool in_place_ = false;
  int64_t outputs_ = 0;
  at::Tensor int8_maxima_;
  std::shared_ptr<const cpu::PackedMatrix> packed_;
};

}  // namespace bistable
