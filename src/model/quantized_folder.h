#pragma once

#include "model/stored_model.h"

namespace bistable {

// A Hugging Face folder that bitsandbytes or compressed-tensors saved.
std::unique_ptr<QuantizedModel> open_quantized_folder(const fs::path& folder);

}  // namespace bistable
