#include "io/companions.h"

#include "io/json_file.h"

namespace bistable {

Companions::Companions(const fs::path& folder)
    : place_(folder), find_([folder](const std::string& name) {
        return is_present(folder / name) ? std::optional(read_file(folder / name)) : std::nullopt;
      }) {}

std::string Companions::text(const std::string& name) const {
  std::optional<std::string> found = find(name);
  if (!found) fail("{}: there is no such file", place_ / name);
  return *std::move(found);
}

Json Companions::object(const std::string& name) const {
  return parse_json_object(find(name).value_or("{}"), place_ / name);
}

Json Companions::tokenizer_settings() const {
  Json settings = object("special_tokens_map.json");
  settings.update(object("tokenizer_config.json"));
  return settings;
}

}  // namespace bistable
