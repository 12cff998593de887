#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace bistable {

// Keeps the order of keys, for what people read. A lookup is linear, so it suits small objects only.
using Json = nlohmann::ordered_json;

inline constexpr int kMaxJsonDepth = 64;

// Parses untrusted text. Errors start with `source`, and nesting past kMaxJsonDepth is one. A BOM is skipped.
// Defined for Json, and for nlohmann::json, which suits objects with many keys.
template <typename Document = Json>
Document parse_json(std::string_view text, std::string_view source);

// For files that every reader must understand alike: a repeated key is an error too, and so is holding more than
// `max_values` values, which bounds the memory.
nlohmann::json parse_strict_json(std::string_view text, std::string_view source, size_t max_values);

// Bytes that are not UTF-8 become U+FFFD. A negative indent gives one line.
std::string dump_json(const Json& value, int indent = 2);

}  // namespace bistable
