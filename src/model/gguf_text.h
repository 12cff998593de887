#pragma once

#include "io/companions.h"

namespace bistable {

// A GGUF file's tokenizer, templates and special tokens, as a Hugging Face folder would hold them. A way of splitting
// text that has no counterpart there becomes a step that the tokenizer refuses by name. `metadata` must outlive it.
Companions gguf_companions(const fs::path& path, const nlohmann::json& metadata);

}  // namespace bistable
