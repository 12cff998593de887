#include "core/json.h"

#include <algorithm>
#include <limits>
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

// Calls visit(offset, latest_string) for each byte outside the strings. The library's own parser callback would
// serve, but it takes quadratic time on an object of many objects.
template <typename Visit>
void visit_structure(std::string_view text, Visit visit) {
  std::string_view latest_string;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '"') {
      visit(at, latest_string);
      continue;
    }
    const size_t start = at++;
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    latest_string = text.substr(start, at - start + 1);
  }
}

void check_limits(std::string_view text, std::string_view source, size_t max_values) {
  int64_t depth = 0;
  size_t values = 1;
  visit_structure(text, [&](size_t at, std::string_view) {
    const char byte = text[at];
    const bool opens = byte == '{' || byte == '[';
    if (byte == '}' || byte == ']') --depth;
    if (opens && ++depth > kMaxJsonDepth) {
      fail_at(text, at, source, fmt::format("nested more than {} levels deep", kMaxJsonDepth));
    }
    if ((opens || byte == ',') && ++values > max_values) fail("{}: holds more than {} values", source, max_values);
    // The library would take it for the end, and ignore what follows.
    if (byte == '\0') fail_at(text, at, source, "not valid JSON: a zero byte");
  });
}

// Expects valid JSON.
void check_keys_are_unique(std::string_view text, std::string_view source) {
  std::vector<std::set<std::string>> open_objects;
  visit_structure(text, [&](size_t at, std::string_view literal) {
    if (text[at] == '{') open_objects.emplace_back();
    if (text[at] == '}') open_objects.pop_back();
    if (text[at] != ':') return;
    const bool escaped = literal.find('\\') != std::string_view::npos;
    const auto [key, is_new] = open_objects.back().insert(escaped ? nlohmann::json::parse(literal).get<std::string>()
                                                                  : std::string(literal.substr(1, literal.size() - 2)));
    if (!is_new) fail_at(text, at, source, fmt::format("the key {} appears twice", excerpt(*key)));
  });
}

// The library's message reads "<place> - <cause>; last read: '<raw bytes>'".
std::string_view syntax_cause(std::string_view message) {
  message = message.substr(0, message.find("; last read"));
  const size_t dash = message.find(" - ");
  return dash == std::string_view::npos ? message : message.substr(dash + 3);
}

template <typename Document>
Document parse_within_limits(std::string_view text, std::string_view source, size_t max_values) {
  check_limits(text, source, max_values);
  try {
    return Document::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    fail_at(text, error.byte - 1, source, fmt::format("not valid JSON: {}", syntax_cause(error.what())));
  } catch (const nlohmann::json::out_of_range&) {
    fail("{}: holds a number too large for 64-bit floating point", source);
  }
}

}  // namespace

template <typename Document>
Document parse_json(std::string_view text, std::string_view source) {
  return parse_within_limits<Document>(text, source, std::numeric_limits<size_t>::max());
}

template Json parse_json<Json>(std::string_view, std::string_view);
template nlohmann::json parse_json<nlohmann::json>(std::string_view, std::string_view);

nlohmann::json parse_strict_json(std::string_view text, std::string_view source, size_t max_values) {
  auto document = parse_within_limits<nlohmann::json>(text, source, max_values);
  check_keys_are_unique(text, source);
  return document;
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace bistable
