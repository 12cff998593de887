#include "report/html.h"

#include "core/unicode.h"

namespace bistable {

std::string escape_html(std::string_view text) {
  constexpr std::string_view kSpecial = "&<>\"'";
  std::string result;
  for (const char byte : printable(text)) {
    if (kSpecial.find(byte) == std::string_view::npos) {
      result += byte;
    } else {
      result += fmt::format("&#{};", int{byte});
    }
  }
  return result;
}

}  // namespace bistable
