#pragma once

#include <chrono>
#include <string>

#include "io/files.h"

namespace bistable::hub {

// What huggingface_hub takes from the environment, by the same rules.
struct Settings {
  std::string endpoint;  // without a trailing slash
  fs::path cache;
  std::string token;      // may be empty
  std::string ca_bundle;  // empty for libcurl's own
  bool offline;
  std::chrono::seconds metadata_timeout;
  std::chrono::seconds download_timeout;  // of silence, not of the whole download
};

Settings read_settings();

}  // namespace bistable::hub
