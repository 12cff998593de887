#include "io/companions.h"

#include "core/unicode.h"
#include "io/hub/names.h"
#include "io/json_file.h"

namespace bistable {
namespace {

// A vocabulary's files are large, and a tokenizer's settings may list each added token.
JsonLimits limits_of(const std::string& name) {
  for (const char* large : {"tokenizer.json", "tokenizer.model", "vocab.json", "merges.txt"}) {
    if (name == large) return {.bytes = size_t{256} << 20U, .values = 16'000'000};
  }
  return {.bytes = size_t{name == "tokenizer_config.json" ? 64U : 16U} << 20U, .values = 4'000'000};
}

nlohmann::json settings_in(const Companions& files, const std::string& name) {
  return parse_json_object<nlohmann::json>(files.find(name).value_or("{}"), files.place() / name, limits_of(name));
}

}  // namespace

void require_own_file(const fs::path& folder, const std::string& name) {
  if (!is_present(folder / name)) return;
  const fs::path target = fs::canonical(folder / name);
  const std::string found = target.filename();
  const bool is_inside = *target.lexically_relative(fs::canonical(folder)).begin() != "..";
  const bool is_cached = target.parent_path().filename() == "blobs" && (hub::is_sha1(found) || hub::is_sha256(found));
  if (is_inside || is_cached || found == name) return;
  fail("{} is a link to {}, outside the model's folder; put a copy of the file in its place", folder / name,
       excerpt(target.string()));
}

Companions::Companions(const fs::path& folder)
    : place_(folder), find_([folder](const std::string& name) -> std::optional<std::string> {
        if (!is_present(folder / name)) return std::nullopt;
        require_own_file(folder, name);
        const JsonLimits limits = limits_of(name);
        return name.ends_with(".json") ? read_json_text(folder / name, limits) : read_file(folder / name, limits.bytes);
      }) {}

std::string Companions::text(const std::string& name) const {
  std::optional<std::string> found = find(name);
  if (!found) fail("{}: there is no such file", place_ / name);
  return *std::move(found);
}

Json Companions::object(const std::string& name) const { return settings_in(*this, name); }

Json Companions::tokenizer_settings() const {
  nlohmann::json settings = settings_in(*this, "special_tokens_map.json");
  settings.update(settings_in(*this, "tokenizer_config.json"));
  return settings;
}

void Companions::copy(const std::string& name, const fs::path& folder) const {
  if (const std::optional<std::string> found = find(name)) write_file(folder / name, *found);
}

}  // namespace bistable
