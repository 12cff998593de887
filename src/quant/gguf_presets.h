#pragma once

#include "quant/scheme.h"

namespace bistable {

// The type of each tensor as llama-quantize picks it for a dense model, with no importance matrix.
std::vector<Scheme> gguf_presets();

}  // namespace bistable
