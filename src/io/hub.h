#pragma once

#include <set>
#include <string>

#include "core/json.h"
#include "io/files.h"

namespace bistable {

struct ModelFolder {
  fs::path path;
  std::string commit;  // empty unless it came from the hub
  std::string repository = {};

  [[nodiscard]] Json commit_or_null() const { return commit.empty() ? Json() : Json(commit); }
};

// `model` is a folder, owner/name or hf://owner/name[@revision]. What is missing from the Hugging Face cache is
// downloaded, at one commit and with its hash verified.
ModelFolder locate_model(const std::string& model);

struct FileList {
  std::set<std::string> names;  // relative to the folder
  std::string gap;              // why the hub's list is not among them, if it is not
};

// Every file of the model, those that are on the hub and were not downloaded included.
FileList list_files(const ModelFolder& folder);

}  // namespace bistable
