#pragma once

#include "text/jinja/syntax.h"

namespace bistable::jinja {

// Runs a parsed template. Errors start with `source` and the line.
std::string render(const Block& body, const Members& variables, std::string_view source);

}  // namespace bistable::jinja
