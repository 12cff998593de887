#pragma once

#include "core/error.h"
#include "core/json.h"
#include "io/files.h"

namespace bistable {

// A small file of settings. Json's lookups are linear, so the limit on size also bounds the time.
inline Json read_json_object(const fs::path& path, size_t max_bytes = size_t{16} << 20U) {
  Json object = parse_json(read_file(path, max_bytes), path.string());
  if (!object.is_object()) fail("{}: expected a JSON object", path);
  return object;
}

}  // namespace bistable
