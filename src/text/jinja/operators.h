#pragma once

#include "text/jinja/value.h"

namespace bistable::jinja {

// Arithmetic, `~`, comparisons, "in" and "not in", by their spelling in a template.
Value apply_operator(std::string_view symbol, const Value& left, const Value& right);

// Both `object[key]` and `object.key`. What is missing is undefined.
Value subscript(const Value& object, const Value& key);

// A bound that was left out is none.
Value slice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace bistable::jinja
