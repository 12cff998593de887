#pragma once

#include <string_view>

#include "report/html.h"
#include "report/table.h"

namespace bistable {

// The style sheet knows two kinds: "figures" for columns of numbers, and "facts" for names beside their values.
Html to_html(const Table& table, std::string_view kind);

}  // namespace bistable
