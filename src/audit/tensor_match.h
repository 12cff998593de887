#pragma once

#include <string>

#include "quant/format.h"

namespace bistable {

// How a tensor of somebody's quantized file stands to the model's.
struct TensorMatch {
  enum class Kind : uint8_t {
    kIdentical,  // to our own rounding, under some profile
    kPlausible,  // as another quantizer's rounding to the same type
    kDecoded,    // its type is one that we cannot round to, and it is roughly right
    kAltered
  };
  Kind kind;
  double error;            // its distance from the model's tensor, over that tensor's size
  std::string fault = {};  // where and why it is altered
};

// `found` is decoded, in FP32. `format` is null for a type that can only be decoded. Faults count rows from
// `first_row`.
TensorMatch match_tensor(const at::Tensor& original, const at::Tensor& found, const Format* format,
                         int64_t first_row = 0);

}  // namespace bistable
