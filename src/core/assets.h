#pragma once

#include <optional>
#include <string_view>

namespace bistable {

// A file of assets/ or recipes/ as compiled into the program, by its path in the source tree.
std::optional<std::string_view> find_asset(std::string_view path);

// The same for a file that must be there.
std::string_view asset(std::string_view path);

}  // namespace bistable
