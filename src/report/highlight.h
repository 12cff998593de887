#pragma once

#include <string_view>
#include <vector>

#include "report/html.h"

namespace bistable {

// The text with each occurrence of a phrase marked, whatever its letter case or Unicode composition.
Html highlight(std::string_view text, const std::vector<std::string_view>& phrases);

}  // namespace bistable
