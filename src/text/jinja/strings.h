#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Python's string operations, on UTF-8 and in linear time.
namespace bistable::jinja {

bool is_python_space(char32_t code);

size_t find_text(std::string_view text, std::string_view needle);

// Without `characters`, these strip blanks.
std::string_view lstrip(std::string_view text, std::optional<std::string_view> characters = {});
std::string_view rstrip(std::string_view text, std::optional<std::string_view> characters = {});

// Without a separator, splits at runs of blanks. A negative `max_splits` means all.
std::vector<std::string_view> split(std::string_view text, std::optional<std::string_view> separator,
                                    int64_t max_splits);

// Appends within the bound on a value's size.
void append(std::string& out, std::string_view text);

}  // namespace bistable::jinja
