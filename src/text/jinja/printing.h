#pragma once

#include <optional>
#include <string>

#include "text/jinja/value.h"

namespace bistable::jinja {

// Python's str().
std::string to_text(const Value& value);

struct JsonStyle {
  std::optional<std::string> indent;
  std::string item_separator = ", ";
  std::string key_separator = ": ";
  bool ensure_ascii = false;
  bool sort_keys = false;
};

// Python's json.dumps().
std::string to_json(const Value& value, const JsonStyle& style);

}  // namespace bistable::jinja
