#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <string_view>
#include <vector>

#include "kernels/linear.h"
#include "quant/profile.h"

namespace bistable {

// Each format has a layout of its own. Where two roundings have the same bytes in both, they are the same.
struct Encoded {
  at::Tensor codes;
  at::Tensor scales;
};

// The least and the greatest BF16 value that each weight may take.
struct Box {
  at::Tensor lower;
  at::Tensor upper;
};

// The weights that share a scale in bitsandbytes' 4-bit formats.
inline constexpr int64_t kFourBitBlock = 64;

// The fewest rows that hold whole blocks, since those of the 4-bit formats run on from one row into the next.
int64_t rows_in_whole_blocks(int64_t width);

// As Tensor::to, which on a CPU takes one value at a time between the two 16-bit types.
at::Tensor cast_to(at::ScalarType type, const at::Tensor& values);

// A type that one matrix can be rounded to.
class Format {
 public:
  virtual ~Format() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual Encoded encode(const at::Tensor& weight, const Profile& profile) const = 0;
  [[nodiscard]] virtual at::Tensor decode(const Encoded& encoded, at::IntArrayRef shape, at::ScalarType type) const = 0;

  // The rounded matrix as inference multiplies it, with activations of this type.
  [[nodiscard]] virtual Linear operand(const Encoded& encoded, at::IntArrayRef shape, at::ScalarType type) const {
    return Linear(decode(encoded, shape, type));
  }
  // The same of a matrix that is yet to be encoded.
  [[nodiscard]] virtual Linear round_to_operand(const at::Tensor& weight, at::ScalarType type) const {
    return Linear(round(weight, type));
  }

  // The ways in which its quantizers differ.
  [[nodiscard]] virtual std::vector<Profile> profiles() const { return profiles_with({Rule::kCuda}); }
  // If not, the rounding of some rows tells nothing about that of the matrix.
  [[nodiscard]] virtual bool rounds_rows_apart() const { return true; }
  // Whether some rows, rounded alone, at least err as the matrix does.
  [[nodiscard]] virtual bool rounds_samples_alike() const { return rounds_rows_apart(); }

  // Whether an error that follows the activations shows intent.
  [[nodiscard]] virtual bool errs_by_chance() const { return true; }

  // How far each weight lies from the centre of its cell, 0, toward an edge, 1. Those that set a scale are left out,
  // and so are all where the scales are fitted.
  [[nodiscard]] virtual std::vector<float> cell_positions(const at::Tensor& /*weight*/) const { return {}; }

  // A weight's cell holds the values at which no code or scale changes under any profile.
  [[nodiscard]] virtual bool has_cells() const { return false; }
  // `weight` is BF16, on the CPU.
  virtual void narrow_to_cells(const at::Tensor& /*weight*/, const Box& /*box*/) const {}

  [[nodiscard]] Encoded encode_as_stored(const at::Tensor& weight) const {
    return encode(weight, loaded_as(weight.scalar_type()));
  }
  [[nodiscard]] at::Tensor round(const at::Tensor& weight, at::ScalarType type) const;

  // Takes a few rows at a time where they round alike alone, so that temporary tensors stay in a core's cache. `use`
  // runs on several threads, and its Slice cuts the same rows from any tensor.
  using Slice = std::function<at::Tensor(const at::Tensor&)>;
  void in_slices(const at::Tensor& weight, const std::function<void(const Slice&)>& use) const;

 private:
  [[nodiscard]] int64_t rows_at_once(const at::Tensor& weight) const;
};

// Each value by itself, in FP32, FP16 or BF16.
const Format& cast_format(at::ScalarType type);

}  // namespace bistable
