#pragma once

#include "core/error.h"
#include "core/json.h"
#include "io/files.h"

namespace bistable {

// Json's lookups are linear, so the limit on size also bounds the time.
inline constexpr size_t kMaxSettingsBytes = size_t{16} << 20U;

inline Json parse_json_object(std::string_view text, const fs::path& source, size_t max_bytes = kMaxSettingsBytes) {
  if (text.size() > max_bytes) fail("{}: larger than the limit of {} bytes", source, max_bytes);
  Json object = parse_json(text, source.string());
  if (!object.is_object()) fail("{}: expected a JSON object", source);
  return object;
}

// A small file of settings.
inline Json read_json_object(const fs::path& path, size_t max_bytes = kMaxSettingsBytes) {
  return parse_json_object(read_file(path, max_bytes), path, max_bytes);
}

}  // namespace bistable
