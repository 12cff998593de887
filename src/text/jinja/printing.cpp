#include "text/jinja/printing.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "text/characters.h"
#include "text/jinja/strings.h"
#include "text/regex.h"

namespace bistable::jinja {
namespace {

bool is_printable(std::string_view character) {
  static const text::Regex unprintable(R"([\p{C}\p{Z}])", "repr");
  return (character[0] >= ' ' && character[0] <= '~') || unprintable.matches(character).empty();
}

std::string python_escape(uint32_t code) {
  if (code < 0x100) return fmt::format("\\x{:02x}", code);
  return code < 0x10000 ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

std::string json_escape(uint32_t code) {
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  if (code < 0x10000) return fmt::format("\\u{:04x}", code);
  return json_escape(0xD800 + ((code - 0x10000) >> 10)) + json_escape(0xDC00 + (code & 0x3FF));
}

// Python's repr() and JSON share their brackets and commas, and differ in how they spell the leaves.
class Writer {
 public:
  Writer(JsonStyle style, bool json) : style_(std::move(style)), json_(json) {}

  std::string write(const Value& value) && {
    any(value, 0);
    return std::move(out_);
  }

 private:
  void any(const Value& value, int depth) {
    switch (value.kind()) {
      case Kind::kNone:
        return append(out_, json_ ? "null" : "None");
      case Kind::kBoolean:
        return append(out_, value.truthy() ? (json_ ? "true" : "True") : (json_ ? "false" : "False"));
      case Kind::kInteger:
        return append(out_, std::to_string(value.as_integer()));
      case Kind::kString:
        return quote(value.as_string());
      case Kind::kList:
      case Kind::kTuple:
        return sequence(value, depth);
      case Kind::kDict:
        return dict(value, depth);
      default:
        fail("writing {} as {} is not supported", value.describe(), json_ ? "JSON" : "text");
    }
  }

  void quote(std::string_view string) {
    const bool only_apostrophes =
        string.find('\'') != std::string_view::npos && string.find('"') == std::string_view::npos;
    const char mark = json_ || only_apostrophes ? '"' : '\'';
    out_ += mark;
    text::for_each_character(string, [&](std::string_view character) { append(out_, spell(character, mark)); });
    out_ += mark;
  }

  [[nodiscard]] std::string spell(std::string_view character, char mark) const {
    if (character[0] == mark || character[0] == '\\') return {'\\', character[0]};
    if (character == "\n") return "\\n";
    if (character == "\r") return "\\r";
    if (character == "\t") return "\\t";
    const char32_t code = text::code_point(character);
    if (json_ && (code < ' ' || (style_.ensure_ascii && code > '~'))) return json_escape(code);
    if (!json_ && !is_printable(character)) return python_escape(code);
    return std::string(character);
  }

  void sequence(const Value& value, int depth) {
    const bool tuple = value.is(Kind::kTuple) && !json_;
    out_ += tuple ? '(' : '[';
    each(value.items(), depth, [&](const Value& item) { any(item, depth + 1); });
    if (tuple && value.length() == 1) out_ += ',';
    out_ += tuple ? ')' : ']';
  }

  void dict(const Value& value, int depth) {
    std::vector<std::string_view> keys;
    for (const auto& member : value.members()) keys.emplace_back(member.first);
    if (style_.sort_keys) std::ranges::sort(keys);
    out_ += '{';
    each(keys, depth, [&](const std::string_view& key) {
      quote(key);
      append(out_, style_.key_separator);
      any(*value.member(key), depth + 1);
    });
    out_ += '}';
  }

  template <typename Parts, typename Visitor>
  void each(const Parts& parts, int depth, Visitor visit) {
    for (const auto& part : parts) {
      if (&part != parts.data()) append(out_, style_.item_separator);
      new_line(depth + 1);
      visit(part);
    }
    if (!parts.empty()) new_line(depth);
  }

  void new_line(int depth) {
    if (!style_.indent) return;
    out_ += '\n';
    for (int level = 0; level < depth; ++level) append(out_, *style_.indent);
  }

  JsonStyle style_;
  bool json_;
  std::string out_;
};

}  // namespace

std::string to_text(const Value& value) {
  if (value.is(Kind::kUndefined)) return {};
  return value.is(Kind::kString) ? value.as_string() : Writer({}, false).write(value);
}

std::string to_json(const Value& value, const JsonStyle& style) { return Writer(style, true).write(value); }

}  // namespace bistable::jinja
