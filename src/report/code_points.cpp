#include "report/code_points.h"

#include <utf8proc.h>

namespace bistable {

std::vector<CodePoint> code_points(std::string_view text) {
  constexpr int32_t kReplacement = 0xFFFD;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  std::vector<CodePoint> points;
  for (size_t offset = 0; offset < text.size();) {
    int32_t code = 0;
    const auto size = utf8proc_iterate(bytes + offset, std::ssize(text.substr(offset)), &code);
    points.push_back({size > 0 ? code : kReplacement, offset});
    offset += size > 0 ? size : 1;
  }
  return points;
}

}  // namespace bistable
