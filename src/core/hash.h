#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace bistable {

// Takes bytes a piece at a time, and may refuse them.
using PieceSink = std::function<void(std::string_view piece)>;

// Digests are in lower-case hex.

std::string sha256(std::string_view bytes);
// Of the pieces that `feed` hands to its argument.
std::string sha256_of_pieces(const std::function<void(const PieceSink&)>& feed);
// Enough of the SHA-256 to name a file by.
inline std::string short_hash(std::string_view bytes) { return sha256(bytes).substr(0, 16); }
std::string git_blob_sha1(std::string_view bytes);

}  // namespace bistable
