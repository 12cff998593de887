#pragma once

#include "quant/scheme.h"

namespace bistable {

const Scheme& int8_scheme();

enum class FourBitType : uint8_t { kFp4, kNf4 };
const Scheme& four_bit_scheme(FourBitType type, bool double_quantized);

// The scales of a 4-bit tensor as they come back from double quantization.
at::Tensor double_quantize(const at::Tensor& scales, Rule rule);

}  // namespace bistable
