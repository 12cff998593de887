#include "core/assets.h"

#include <map>

#include "core/error.h"

namespace bistable {

std::optional<std::string_view> find_asset(std::string_view path) {
  static const std::map<std::string_view, std::string_view> assets = {
#include "assets.inc"
  };
  const auto found = assets.find(path);
  return found == assets.end() ? std::nullopt : std::optional(found->second);
}

std::string_view asset(std::string_view path) {
  const auto text = find_asset(path);
  if (!text) fail("{} is not built into this program", path);
  return *text;
}

}  // namespace bistable
