#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bistable {

bool is_utf8(std::string_view bytes);

struct CodePoint {
  int32_t code;
  size_t offset;  // in bytes
};

// A broken sequence counts as one U+FFFD.
std::vector<CodePoint> code_points(std::string_view text);

// Replaces what is not UTF-8 with U+FFFD, as Rust's from_utf8_lossy and Python's "replace" do.
std::string to_valid_utf8(std::string_view bytes);

std::string_view trimmed(std::string_view text);
bool is_blank(std::string_view text);

// For comparing without regard to letter case or Unicode composition.
std::string fold_case(std::string_view text);

// Text that cannot steer a terminal: control and direction characters, but for newline and tab, are spelled out.
std::string printable(std::string_view text);

// The same on one line.
std::string printable_line(std::string_view text);

// Untrusted text for an error message: printable, on one line, in quotes and cut short if it is long.
std::string excerpt(std::string_view text, size_t max_bytes = 120);

}  // namespace bistable
