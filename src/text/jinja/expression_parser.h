#pragma once

#include "text/jinja/cursor.h"
#include "text/jinja/syntax.h"

namespace bistable::jinja {

// An expression, or several with commas, which make a tuple.
Expression parse_expression(Cursor& cursor);

// The same, but it stops before an `if`, which in a `for` tag starts the filter.
Expression parse_unconditional(Cursor& cursor);

// What `for` and `set` assign to.
Expression parse_target(Cursor& cursor);

Expression literal(Value value);

}  // namespace bistable::jinja
