#pragma once

#include "core/json.h"

namespace bistable {

// In each checkpoint that bistable writes, the document that says how it was made.
inline constexpr const char* kRecordFile = "bistable.json";

// How every stored document starts. docs/reports.md describes the formats.
inline Json new_document(std::string_view format, Json settings) {
  return {{"format", format}, {"format_version", 1}, {"version", BISTABLE_VERSION}, {"settings", std::move(settings)}};
}

}  // namespace bistable
