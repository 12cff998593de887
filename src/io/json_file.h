#pragma once

#include "core/error.h"
#include "core/json.h"
#include "io/files.h"

namespace bistable {

inline constexpr JsonLimits kConfigLimits{.bytes = size_t{16} << 20U, .values = 100'000, .keys = kMaxOrderedKeys};
inline constexpr JsonLimits kReportLimits{.bytes = kMaxTextBytes, .keys = kMaxOrderedKeys};

inline std::string read_json_text(const fs::path& path, const JsonLimits& limits) {
  return read_file(path, limits.bytes, JsonGauge(path.string(), limits));
}

template <typename Document = Json>
Document parse_json_object(std::string_view text, const fs::path& source, const JsonLimits& limits) {
  auto object = parse_json<Document>(text, source.string(), limits);
  if (!object.is_object()) fail("{}: expected a JSON object", source);
  return object;
}

inline Json read_json_object(const fs::path& path, const JsonLimits& limits = kConfigLimits) {
  return parse_json_object(read_json_text(path, limits), path, limits);
}

}  // namespace bistable
