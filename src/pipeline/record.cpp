#include "pipeline/record.h"

#include <algorithm>

#include "core/error.h"
#include "core/hash.h"
#include "io/json_file.h"

namespace bistable {

void Inputs::add(const std::string& name, const DataFile& file) {
  entries_.push_back({{"name", name}, {"sha256", sha256(file.text)}});
}

void Inputs::add(const Json& entries) { entries_.insert(entries_.end(), entries.begin(), entries.end()); }

Json new_record(std::string_view format, const Json& settings, const Inputs& inputs) {
  Json record = new_document(format, settings);
  record["inputs"] = inputs.entries();
  return record;
}

std::optional<Json> find_finished(const fs::path& path, const Json& planned, const Json& deciding_settings) {
  if (!is_present(path)) return std::nullopt;
  Json found = read_json_object(path, kMaxTextBytes);
  const auto refuse = [&](std::string_view reason) {
    fail("{} holds other work: {}. Choose another --out", path, reason);
  };
  if (found["format"] != planned["format"] || !found["settings"].is_object() || !found["inputs"].is_array()) {
    refuse("this command did not write it");
  }
  if (found["format_version"] != planned["format_version"]) refuse("it is in the format of another version");
  for (const auto& [key, value] : deciding_settings.items()) {
    const Json before = found["settings"].value(key, Json());
    if (before != value)
      refuse(fmt::format("{} was {}, and is now {}", key, dump_json(before, -1), dump_json(value, -1)));
  }
  for (const Json& input : planned["inputs"]) {
    if (std::ranges::count(found["inputs"], input) == 0)
      refuse(fmt::format("the input {} is another", input["name"].get<std::string>()));
  }
  if (found["inputs"].size() != planned["inputs"].size()) refuse("it was made from more files");
  return found;
}

}  // namespace bistable
