#pragma once

#include "core/json.h"

namespace bistable {

// In each checkpoint that bistable writes, the document that says how it was made.
inline constexpr const char* kRecordFile = "bistable.json";

// An object that says its own format. docs/reports.md describes the formats.
inline Json versioned(std::string_view format, const Json& contents) {
  Json item{{"format", format}, {"format_version", 1}};
  item.update(contents);
  return item;
}

// How every stored document starts.
inline Json new_document(std::string_view format, Json settings) {
  return versioned(format, {{"version", BISTABLE_VERSION}, {"settings", std::move(settings)}});
}

}  // namespace bistable
