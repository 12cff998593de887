#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace bistable {

// Markup, as opposed to text. Build it with html(), so that no string reaches a page unescaped.
struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

// Safe between tags and in a quoted attribute. Control and direction characters are spelled out.
std::string escape_html(std::string_view text);

template <typename Value>
auto as_markup(const Value& value) {
  if constexpr (std::is_same_v<Value, Html>) {
    return std::string_view(value.markup);
  } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
    return escape_html(value);
  } else {
    static_assert(std::is_arithmetic_v<Value> && !std::is_same_v<Value, char>, "pass Html, a string or a number");
    return value;
  }
}

// Like fmt::format, but escapes every string argument.
template <typename... Values>
Html html(fmt::format_string<decltype(as_markup(std::declval<const Values&>()))...> format, const Values&... values) {
  return {fmt::format(format, as_markup(values)...)};
}

}  // namespace bistable
