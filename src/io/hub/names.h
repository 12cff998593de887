#pragma once

#include <optional>
#include <string>
#include <string_view>

// Names that become parts of paths and URLs, and the checks that make them safe there.
namespace bistable::hub {

struct ModelName {
  std::string repository;  // owner/name
  std::string revision;
};

// Reads owner/name[@revision].
std::optional<ModelName> parse_model_name(std::string_view text);

// Lower-case hex of the right length. A commit is a SHA-1, and an etag is either.
bool is_sha1(std::string_view text);
bool is_sha256(std::string_view text);

}  // namespace bistable::hub
