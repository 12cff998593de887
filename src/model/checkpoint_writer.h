#pragma once

#include "model/checkpoint.h"

namespace bistable {

enum class SaveAs : uint8_t { kBf16, kStored };

// Fills `folder` with a model like `source`, its tokenizer included, but with other weights.
void write_checkpoint(const fs::path& folder, const Checkpoint& source, SaveAs save_as,
                      std::map<std::string, std::string> metadata, const TensorOf& tensor_of);

// The same in the source's own types, with its metadata, model card and licence, which keep a specimen's label.
void write_changed_copy(const fs::path& folder, const Checkpoint& source, const TensorOf& tensor_of);

}  // namespace bistable
