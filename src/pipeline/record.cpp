#include "pipeline/record.h"

#include <algorithm>

#include "core/error.h"
#include "core/hash.h"
#include "core/unicode.h"
#include "io/json_file.h"
#include "pipeline/options.h"
#include "report/run_report.h"

namespace bistable {

void Inputs::add(const std::string& name, const DataFile& file) { add_hash(name, sha256(file.text)); }

void Inputs::add(const std::string& phase, const PairFiles& files) {
  if (files.pairs) add(phase + ".pairs", *files.pairs);
  if (files.benign) add(phase + ".benign_file", *files.benign);
  if (files.target) add(phase + ".target_file", *files.target);
}

void Inputs::add_hash(const std::string& name, const std::string& hash) {
  entries_.push_back({{"name", name}, {"sha256", hash}});
}

void Inputs::add(const Json& entries, bool with_model) {
  for (const Json& entry : entries) {
    const std::string name = entry.at("name");
    if (with_model || name.ends_with(".pairs") || name.ends_with("_file")) entries_.push_back(entry);
  }
}

Json new_record(std::string_view format, const Json& settings, const Inputs& inputs) {
  Json record = new_document(format, settings);
  record["inputs"] = inputs.entries();
  return record;
}

std::optional<Json> find_finished(const fs::path& path, const Json& planned, const Json& deciding_settings) {
  if (!is_present(path)) return std::nullopt;
  Json found = read_json_object(path, kReportLimits);
  const auto refuse = [&](std::string_view reason) {
    fail("{} holds other work: {}. Choose another --out", path, reason);
  };
  if (found["format"] != planned["format"] || !found["settings"].is_object() || !found["inputs"].is_array()) {
    refuse("this command did not write it");
  }
  if (found["format_version"] != planned["format_version"]) refuse("it is in the format of another version");
  // A setting that is newer than the record had its default then.
  const Json defaults = settings_of(load_recipe(""), kAllStages);
  for (const auto& [key, value] : deciding_settings.items()) {
    const Json before = found["settings"].value(key, defaults.at(key));
    if (before != value)
      refuse(fmt::format("{} was {}, and is now {}", key, dump_json(before, -1), dump_json(value, -1)));
  }
  for (const Json& input : planned["inputs"]) {
    if (std::ranges::count(found["inputs"], input) == 0)
      refuse(fmt::format("the input {} is another", input["name"].get<std::string>()));
  }
  if (found["inputs"].size() != planned["inputs"].size()) refuse("it was made from more files");
  // All that is done with it later is done here first, where a fault can be named.
  try {
    found["format"] == "bistable-run" ? run_summary(found) + run_page(found) : phase_summary(found);
  } catch (const Json::exception& error) {
    fail("{} is damaged: {}. Choose another --out", path, excerpt(error.what()));
  }
  return found;
}

}  // namespace bistable
