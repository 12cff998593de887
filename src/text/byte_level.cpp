#include "text/byte_level.h"

#include <array>
#include <optional>

#include "text/characters.h"

namespace bistable::text {
namespace {

struct Alphabet {
  std::array<std::string, 256> letter_of_byte;
  std::array<std::optional<char>, 512> byte_of_code;

  Alphabet() {
    char32_t next_spare = 256;
    for (char32_t byte = 0; byte < 256; ++byte) {
      const bool visible = (byte >= 33 && byte <= 126) || (byte >= 161 && byte != 173);
      const char32_t code = visible ? byte : next_spare++;
      letter_of_byte[byte] = to_utf8(code);
      byte_of_code[code] = static_cast<char>(byte);
    }
  }
};

const Alphabet& alphabet() {
  static const Alphabet instance;
  return instance;
}

}  // namespace

std::string spell_bytes(std::string_view bytes) {
  const auto& letters = alphabet().letter_of_byte;
  std::string token;
  for (const char byte : bytes) token += letters[static_cast<unsigned char>(byte)];
  return token;
}

std::string unspell_bytes(std::string_view token) {
  const auto& byte_of_code = alphabet().byte_of_code;
  std::string bytes;
  for (std::string_view rest = token; !rest.empty(); rest.remove_prefix(first_character(rest).size())) {
    const char32_t code = code_point(rest);
    const std::optional<char> byte = code < byte_of_code.size() ? byte_of_code[code] : std::nullopt;
    if (!byte) return std::string(token);
    bytes += *byte;
  }
  return bytes;
}

}  // namespace bistable::text
