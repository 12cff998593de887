#pragma once

#include <span>
#include <string>
#include <string_view>

namespace bistable {

// " (did you mean X?)" for the nearest of the known words, or nothing if none is near.
std::string suggestion(std::string_view word, std::span<const std::string> known);

}  // namespace bistable
