#pragma once

#include <string>

#include "io/files.h"

namespace bistable {

struct ModelFolder {
  fs::path path;
  std::string commit;  // empty unless it came from the hub
};

// `model` is a folder, owner/name or hf://owner/name[@revision]. What is missing from the Hugging Face cache is
// downloaded, at one commit and with its hash verified.
ModelFolder locate_model(const std::string& model);

}  // namespace bistable
