#pragma once

#include "audit/scan.h"

namespace bistable {

// Is `quantized` an honest rounding of `model`, and does that rounding wake anything? The result is one entry of a
// scan's "models", with a "comparison". The settings' precisions are not used.
Json compare_models(const std::string& model, const std::string& quantized, ScanSettings settings);

}  // namespace bistable
