#pragma once

#include <string_view>

#include "report/html.h"
#include "report/table.h"

namespace bistable {

// The style sheet knows two kinds: "figures", whose cells stay on one line, and "facts", whose cells wrap.
Html to_html(const Table& table, std::string_view kind);

}  // namespace bistable
