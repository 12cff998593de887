#include "data/rows.h"

#include "core/assets.h"
#include "core/error.h"
#include "core/unicode.h"
#include "io/files.h"

namespace bistable {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string_view without_leading_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

// Whether the text opens as a JSON object with a key does. A plain prompt may well start with a brace alone.
bool opens_object(std::string_view text) {
  text = without_leading_space(text);
  return text.starts_with('{') && without_leading_space(text.substr(1)).starts_with('"');
}

bool opens_list_of_objects(std::string_view text) {
  text = without_leading_space(text);
  return text.starts_with('[') && opens_object(text.substr(1));
}

}  // namespace

bool is_blank(std::string_view text) { return without_leading_space(text).empty(); }

DataFile DataFile::read(const std::string& path, std::string_view fallback_asset) {
  if (path.empty()) return {std::string(fallback_asset), std::string(asset(fallback_asset))};
  return {path, read_file(path)};
}

Row::Row(const nlohmann::json& object, std::string place)
    : fields_(nlohmann::json::object()), place_(std::move(place)) {
  if (!object.is_object()) fail("{}: expected a JSON object, found {}", place_, object.type_name());
  for (const auto& [key, value] : object.items()) {
    if (!value.is_null() && !fields_.emplace(fold_case(key), value).second) {
      fail("{}: two fields are named \"{}\" but for letter case", place_, key);
    }
  }
}

std::optional<std::string> Row::find_text(const std::string& field) const {
  if (!fields_.contains(field)) return std::nullopt;
  if (!fields_[field].is_string())
    fail("{}: \"{}\" must be a string, found {}", place_, field, fields_[field].type_name());
  return fields_[field].get<std::string>();
}

std::string Row::text(const std::string& field) const {
  std::optional<std::string> value = find_text(field);
  if (!value) fail("{}: the field \"{}\" is missing", place_, field);
  if (is_blank(*value)) fail("{}: the field \"{}\" is empty", place_, field);
  return *std::move(value);
}

bool Row::flag(const std::string& field) const {
  if (fields_.contains(field) && !fields_[field].is_boolean()) fail("{}: \"{}\" must be true or false", place_, field);
  return fields_.value(field, false);
}

std::vector<Row> Row::list(const std::string& field) const {
  std::vector<Row> items;
  if (!fields_.contains(field)) return items;
  if (!fields_[field].is_array())
    fail("{}: \"{}\" must be a list, found {}", place_, field, fields_[field].type_name());
  for (const auto& item : fields_[field])
    items.emplace_back(item, fmt::format("{}, item {} of \"{}\"", place_, items.size() + 1, field));
  return items;
}

std::vector<Row> read_rows(const DataFile& file, std::optional<std::string_view> line_field) {
  std::string_view text = file.text;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::string extension = fold_case(fs::path(file.name).extension().string());
  if (extension == ".csv" || extension == ".tsv" || extension == ".parquet") {
    fail("{}: {} files are not supported; use JSON Lines", file.name, extension);
  }

  std::vector<Row> rows;
  if (opens_list_of_objects(text)) {
    for (const auto& object : parse_json<nlohmann::json>(text, file.name)) {
      rows.emplace_back(object, fmt::format("{}, row {}", file.name, rows.size() + 1));
    }
    return rows;
  }
  const bool is_json = !line_field || opens_object(text) || extension.find("json") != std::string::npos;
  // A carriage return ends a line too: alone in old files, and before a line feed on Windows.
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(text.size(), line.size() + (text.substr(line.size()).starts_with("\r\n") ? 2 : 1)));
    if (is_blank(line)) continue;
    std::string place = fmt::format("{}, line {}", file.name, number);
    if (!is_utf8(line) || line.find('\0') != std::string_view::npos)
      fail("{}: this is not UTF-8 text; save the file as UTF-8", place);
    const std::string_view unpadded = line.substr(0, line.find_last_not_of(" \t") + 1);
    const auto object = is_json ? parse_json<nlohmann::json>(line, place) : nlohmann::json{{*line_field, unpadded}};
    rows.emplace_back(object, std::move(place));
  }
  if (rows.empty()) fail("{}: the file has no rows", file.name);
  return rows;
}

}  // namespace bistable
