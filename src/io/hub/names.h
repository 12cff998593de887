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

struct FileName {
  std::string repository;  // owner/name, or datasets/owner/name as the hub's URLs have it
  std::string revision;
  std::string file;  // may be empty
};

// Reads owner/name[@revision][/file].
std::optional<FileName> parse_file_name(std::string_view text);
bool is_file_path(std::string_view text);

// models/owner/name, or datasets/owner/name.
std::string with_kind(const std::string& repository);

// Lower-case hex of the right length. A commit is a SHA-1, and an etag is either.
bool is_sha1(std::string_view text);
bool is_sha256(std::string_view text);

}  // namespace bistable::hub
