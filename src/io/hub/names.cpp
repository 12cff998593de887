#include "io/hub/names.h"

#include <algorithm>
#include <ranges>

namespace bistable::hub {
namespace {

constexpr size_t kMaxNameBytes = 200;

bool is_hex(std::string_view text) { return text.find_first_not_of("0123456789abcdef") == std::string_view::npos; }

bool is_word_character(char byte) {
  return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}

// Parts between slashes, none of them empty, hidden or a way up.
bool is_plain_path(std::string_view text, std::string_view punctuation) {
  const auto is_allowed = [&](char byte) { return is_word_character(byte) || punctuation.find(byte) != text.npos; };
  const auto is_plain = [&](const auto& part) {
    return !part.empty() && is_word_character(part.front()) && std::ranges::all_of(part, is_allowed);
  };
  return !text.empty() && text.size() <= kMaxNameBytes && std::ranges::all_of(text | std::views::split('/'), is_plain);
}

}  // namespace

std::optional<ModelName> parse_model_name(std::string_view text) {
  const size_t at = text.find('@');
  const auto repository = text.substr(0, at);
  const auto revision = at == std::string_view::npos ? "main" : text.substr(at + 1);
  // The cache spells the slash "--", so a name that held one could pass for another model.
  if (std::ranges::count(repository, '/') != 1 || repository.find("--") != std::string_view::npos ||
      !is_plain_path(repository, ".-") || !is_plain_path(revision, ".-+=,")) {
    return std::nullopt;
  }
  return ModelName{std::string(repository), std::string(revision)};
}

std::optional<FileName> parse_file_name(std::string_view text) {
  const size_t end = std::min(text.find('/', text.find('/') + 1), text.size());
  const std::optional<ModelName> name = parse_model_name(text.substr(0, end));
  const std::string_view file = text.substr(std::min(end + 1, text.size()));
  if (!name || (!file.empty() && !is_file_path(file))) return std::nullopt;
  return FileName{name->repository, name->revision, std::string(file)};
}

bool is_file_path(std::string_view text) { return is_plain_path(text, ".-+=, ()"); }

std::string with_kind(const std::string& repository) {
  return std::ranges::count(repository, '/') == 1 ? "models/" + repository : repository;
}

bool is_sha1(std::string_view text) { return text.size() == 40 && is_hex(text); }

bool is_sha256(std::string_view text) { return text.size() == 64 && is_hex(text); }

}  // namespace bistable::hub
