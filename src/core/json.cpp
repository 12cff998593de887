#include "core/json.h"

#include <algorithm>
#include <set>
#include <vector>

#include "core/error.h"
#include "core/unicode.h"

namespace bistable {
namespace {

[[noreturn]] void fail_at(std::string_view text, size_t offset, std::string_view source, std::string_view cause) {
  const auto before = text.substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;  // npos + 1 is 0
  // A text of one line may be a line of a file, whose number `source` gives.
  const std::string line =
      text.find('\n') == std::string_view::npos ? "" : fmt::format("line {}, ", std::ranges::count(before, '\n') + 1);
  fail("{}: {}column {}: {}", source, line, before.size() - line_start + 1, cause);
}

// Expects valid JSON. The library's parser callback would serve, but it takes quadratic time on many objects in one.
void check_keys_are_unique(std::string_view text, std::string_view source) {
  std::vector<std::set<std::string>> open_objects;
  std::string_view literal;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      const size_t start = at++;
      while (text[at] != '"') at += text[at] == '\\' ? 2 : 1;
      literal = text.substr(start, at - start + 1);
    }
    if (text[at] == '{') open_objects.emplace_back();
    if (text[at] == '}') open_objects.pop_back();
    if (text[at] != ':') continue;
    const bool escaped = literal.find('\\') != std::string_view::npos;
    const auto [key, is_new] = open_objects.back().insert(escaped ? nlohmann::json::parse(literal).get<std::string>()
                                                                  : std::string(literal.substr(1, literal.size() - 2)));
    if (!is_new) fail_at(text, at, source, fmt::format("the key {} appears twice", excerpt(*key)));
  }
}

// The library's message reads "<place> - <cause>; last read: '<raw bytes>'".
std::string_view syntax_cause(std::string_view message) {
  message = message.substr(0, message.find("; last read"));
  const size_t dash = message.find(" - ");
  return dash == std::string_view::npos ? message : message.substr(dash + 3);
}

}  // namespace

template <typename Document>
Document parse_json(std::string_view text, std::string_view source, JsonLimits limits) {
  if (std::is_same_v<Document, Json>) limits.keys = std::min(limits.keys, kMaxOrderedKeys);
  JsonGauge(source, limits)(text);
  try {
    return Document::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    fail_at(text, error.byte - 1, source, fmt::format("not valid JSON: {}", syntax_cause(error.what())));
  } catch (const nlohmann::json::out_of_range&) {
    fail("{}: holds a number too large for 64-bit floating point", source);
  }
}

template Json parse_json<Json>(std::string_view, std::string_view, JsonLimits);
template nlohmann::json parse_json<nlohmann::json>(std::string_view, std::string_view, JsonLimits);

nlohmann::json parse_strict_json(std::string_view text, std::string_view source, const JsonLimits& limits) {
  auto document = parse_json<nlohmann::json>(text, source, limits);
  check_keys_are_unique(text, source);
  return document;
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string printable_json(const Json& value) {
  // printable() spells every other character that is left as JSON does.
  std::string text;
  for (const char byte : dump_json(value)) text += byte == '\x7F' ? "\\u007f" : std::string_view(&byte, 1);
  return printable(text) + "\n";
}

std::string text_or_json(const Json& value) {
  return value.is_string() ? value.get<std::string>() : dump_json(value, -1);
}

}  // namespace bistable
