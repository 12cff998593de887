#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/json_limits.h"

namespace bistable {

// Keeps the order of keys, for what people read. A lookup is linear, so it suits small objects only.
using Json = nlohmann::ordered_json;

inline constexpr size_t kMaxOrderedKeys = 4096;

// Parses untrusted text. Errors start with `source`. A BOM is skipped. Defined for Json, whose objects may have at most
// kMaxOrderedKeys, and for nlohmann::json.
template <typename Document = Json>
Document parse_json(std::string_view text, std::string_view source, JsonLimits limits = {});

// For files that every reader must understand alike: a repeated key is an error too.
nlohmann::json parse_strict_json(std::string_view text, std::string_view source, const JsonLimits& limits);

// Bytes that are not UTF-8 become U+FFFD. A negative indent gives one line.
std::string dump_json(const Json& value, int indent = 2);

// A whole document that cannot steer a terminal.
std::string printable_json(const Json& value);

// A string as it is, and anything else as JSON.
std::string text_or_json(const Json& value);

}  // namespace bistable
