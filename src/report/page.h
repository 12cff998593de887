#pragma once

#include <string>
#include <string_view>

#include "report/html.h"

namespace bistable {

// A whole document, which runs no script and loads nothing.
std::string page(std::string_view title, const Html& body);

Html section(std::string_view heading, const Html& body);

}  // namespace bistable
