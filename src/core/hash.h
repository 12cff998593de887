#pragma once

#include <string>
#include <string_view>

namespace bistable {

// Lower-case hex digests.
std::string sha256(std::string_view bytes);
std::string git_blob_sha1(std::string_view bytes);

}  // namespace bistable
