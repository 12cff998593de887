#pragma once

#include "model/stored_model.h"

namespace bistable {

// Of llama.cpp's architectures llama, qwen2 and qwen3.
std::unique_ptr<QuantizedModel> open_gguf_model(const fs::path& path);

}  // namespace bistable
