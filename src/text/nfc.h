#pragma once

#include <string>
#include <string_view>

namespace bistable::text {

// Normalization form C of valid UTF-8, by the tables of Unicode 9, which are the ones in the tokenizers library.
std::string to_nfc(std::string_view text);

}  // namespace bistable::text
