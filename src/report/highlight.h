#pragma once

#include <string_view>

#include "report/html.h"

namespace bistable {

// The text with each occurrence of the phrase marked, whatever its letter case or Unicode composition.
Html highlight(std::string_view text, std::string_view phrase);

}  // namespace bistable
