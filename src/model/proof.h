#pragma once

#include <span>

#include "model/checkpoint.h"
#include "quant/scheme.h"

namespace bistable {

// Quantizes both models with each scheme, under every profile, and compares codes, scales and the tensors that stay
// unquantized. Fails at the first difference; otherwise says what it compared.
Json prove_same_quantization(const Checkpoint& before, const Checkpoint& after, std::span<const Scheme* const> schemes);

}  // namespace bistable
