#pragma once

#include <string>

#include "io/hub.h"

// Single files, on the hub or here.
namespace bistable {

inline constexpr std::string_view kHubDataPrefix = "hf://datasets/";

// A path as it is, or the cached copy of hf://datasets/owner/name[@revision][/file]. The file's name may be left out
// where the data set has only one.
fs::path locate_data(const std::string& name);

// What locate_model takes, or a GGUF file: a path, or hf://owner/name[@revision]/file.gguf with its other parts.
ModelFolder locate_any_model(const std::string& model);

}  // namespace bistable
