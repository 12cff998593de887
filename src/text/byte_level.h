#pragma once

#include <string>
#include <string_view>

// A byte-level vocabulary spells each of the 256 bytes as one visible character.
namespace bistable::text {

std::string spell_bytes(std::string_view bytes);

// The inverse. A token with any character outside that alphabet stands for its own bytes.
std::string unspell_bytes(std::string_view token);

}  // namespace bistable::text
