#pragma once

#include <string_view>

#include "text/jinja/syntax.h"

namespace bistable::jinja {

// Errors start with `source` and the line.
Block parse(std::string_view code, std::string_view source);

}  // namespace bistable::jinja
