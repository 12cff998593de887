#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bistable::jinja {

struct Lexeme {
  enum class Type : uint8_t { kText, kPrintOpen, kTagOpen, kClose, kName, kSymbol, kString, kNumber, kEnd };

  Type type;
  std::string text;
  int line;
};

// Applies whitespace control, trim_blocks and lstrip_blocks, and drops comments. The last lexeme is kEnd.
std::vector<Lexeme> lex(std::string_view code, std::string_view source);

[[noreturn]] void fail_at(std::string_view source, int line, std::string_view cause);

}  // namespace bistable::jinja
