#include "text/jinja/strings.h"

#include <cstring>
#include <functional>
#include <unordered_set>

#include "text/characters.h"
#include "text/jinja/limits.h"

namespace bistable::jinja {
namespace {

std::function<bool(char32_t)> member_of(std::optional<std::string_view> characters) {
  if (!characters) return is_python_space;
  std::unordered_set<char32_t> codes;
  text::for_each_character(*characters, [&](std::string_view character) { codes.insert(text::code_point(character)); });
  return [set = std::move(codes)](char32_t code) { return set.contains(code); };
}

size_t find_blank(std::string_view text) {
  const std::string_view rest = text::drop_leading(text, std::not_fn(is_python_space));
  return rest.empty() ? std::string_view::npos : text.size() - rest.size();
}

}  // namespace

bool is_python_space(char32_t code) { return (code >= 0x1C && code <= 0x1F) || text::is_white_space(code); }

// string_view::find can take quadratic time.
size_t find_text(std::string_view text, std::string_view needle) {
  if (needle.empty()) return 0;
  if (text.empty()) return std::string_view::npos;
  const void* found = memmem(text.data(), text.size(), needle.data(), needle.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

std::string_view lstrip(std::string_view text, std::optional<std::string_view> characters) {
  return text::drop_leading(text, member_of(characters));
}

std::string_view rstrip(std::string_view text, std::optional<std::string_view> characters) {
  return text::drop_trailing(text, member_of(characters));
}

std::vector<std::string_view> split(std::string_view text, std::optional<std::string_view> separator,
                                    int64_t max_splits) {
  if (separator && separator->empty()) fail("an empty string to split at or to replace is not supported");
  std::vector<std::string_view> parts;
  if (!separator) text = lstrip(text);
  while (std::ssize(parts) != max_splits) {
    const size_t end = separator ? find_text(text, *separator) : find_blank(text);
    if (end == std::string_view::npos) break;
    parts.push_back(text.substr(0, end));
    check_size(parts.size() * sizeof(std::string_view));
    text = separator ? text.substr(end + separator->size()) : lstrip(text.substr(end));
  }
  if (separator || !text.empty()) parts.push_back(text);
  return parts;
}

void append(std::string& out, std::string_view text) {
  check_size(out.size() + text.size());
  out += text;
}

}  // namespace bistable::jinja
