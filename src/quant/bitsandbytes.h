#pragma once

#include "quant/format.h"

namespace bistable {

const Format& int8_format();

enum class FourBitType : uint8_t { kFp4, kNf4 };
const Format& four_bit_format(FourBitType type, bool double_quantized);

// The scales of a 4-bit tensor as they come back from double quantization.
at::Tensor double_quantize(const at::Tensor& scales, Rule rule);

}  // namespace bistable
