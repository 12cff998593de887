#pragma once

#include <span>
#include <string_view>

#include "model/decoder.h"
#include "quant/scheme.h"

namespace bistable {

// Fails, with what it needs and what would help, if training on so many ranks cannot fit even one pair at a time.
void require_room(std::string_view label, const Architecture& model, const at::TensorOptions& options,
                  std::span<const Scheme* const> schemes, int64_t max_tokens, int64_t ranks);

// The bytes for activations that every rank of the job has. Call it once the parameters are loaded.
int64_t activation_budget(at::Device device);

}  // namespace bistable
