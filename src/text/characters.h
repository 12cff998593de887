#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

// Characters of text that is already known to be UTF-8.
namespace bistable::text {

inline bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

inline int64_t count_characters(std::string_view text) {
  return std::ssize(text) - std::ranges::count_if(text, is_continuation);
}

// The bytes of one character; none for empty text.
std::string_view first_character(std::string_view text);
std::string_view last_character(std::string_view text);

// Of the first character; 0 for empty text.
char32_t code_point(std::string_view text);
std::string to_utf8(char32_t code);

// Unicode's White_Space, which Rust and Oniguruma follow.
bool is_white_space(char32_t code);

template <typename Predicate>
std::string_view drop_leading(std::string_view text, const Predicate& drops) {
  while (!text.empty() && drops(code_point(text))) text.remove_prefix(first_character(text).size());
  return text;
}

template <typename Predicate>
std::string_view drop_trailing(std::string_view text, const Predicate& drops) {
  while (!text.empty() && drops(code_point(last_character(text)))) text.remove_suffix(last_character(text).size());
  return text;
}

template <typename Visitor>
void for_each_character(std::string_view text, Visitor visit) {
  while (!text.empty()) {
    const std::string_view character = first_character(text);
    visit(character);
    text.remove_prefix(character.size());
  }
}

}  // namespace bistable::text
