#include "data/rows.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/assets.h"
#include "core/error.h"
#include "core/unicode.h"
#include "data/tables.h"

namespace bistable {
namespace {

// Whether the text opens as a JSON object with a key does. A plain prompt may well start with a brace alone.
bool opens_object(std::string_view text) {
  text = trimmed(text);
  return text.starts_with('{') && trimmed(text.substr(1)).starts_with('"');
}

bool opens_list_of_objects(std::string_view text) {
  text = trimmed(text);
  return text.starts_with('[') && opens_object(text.substr(1));
}

std::vector<Row> numbered_rows(const nlohmann::json& objects, const DataFile& file) {
  std::vector<Row> rows;
  for (const auto& object : objects) rows.emplace_back(object, fmt::format("{}, row {}", file.name, rows.size() + 1));
  return rows;
}

bool is_key(std::string_view name, const std::vector<std::string>& key_fields) {
  return std::ranges::count(key_fields, fold_case(trimmed(name))) > 0;
}

enum class Layout : uint8_t { kPlainLines, kJsonLines, kJsonList, kTable };

// For a file whose name does not tell. A spreadsheet calls its tab-separated text .txt.
Layout layout_of(std::string_view text, const std::vector<std::string>& key_fields) {
  if (opens_list_of_objects(text)) return Layout::kJsonList;
  if (opens_object(text)) return Layout::kJsonLines;
  const std::string opening = with_line_feeds(trimmed(text).substr(0, size_t{1} << 16U));
  for (int number = 0; const auto& part : std::views::split(opening, '\n') | std::views::take(kMostTitleLines + 1)) {
    const std::string_view line(part.begin(), part.end());
    // A header of one word counts only at the top, where it can displace no prompt.
    const bool may_be_header = number++ == 0 || line.find('\t') != std::string_view::npos;
    for (const auto& cell : std::views::split(line, '\t')) {
      if (may_be_header && is_key({cell.begin(), cell.end()}, key_fields)) return Layout::kTable;
    }
    // Under a title, which is then named as the fault.
    const auto names = [&](const std::string& key) { return line.find('"' + key + "\":") != std::string_view::npos; };
    if (opens_object(line) && std::ranges::any_of(key_fields, names)) return Layout::kJsonLines;
  }
  return Layout::kPlainLines;
}

std::vector<Row> csv_rows(const DataFile& file, const std::vector<std::string>& key_fields) {
  const auto is_header = [&](const Cells& cells) {
    return std::ranges::any_of(cells, [&](const std::string& cell) { return is_key(cell, key_fields); });
  };
  const std::vector<Cells> table =
      read_csv(file, is_header, fmt::format("a column named {}", fmt::join(key_fields, " or ")));
  std::vector<Row> rows;
  for (size_t number = 1; number < table.size(); ++number) {
    if (std::ranges::all_of(table[number], is_blank)) continue;
    nlohmann::json object;
    for (size_t column = 0; column < table[0].size(); ++column) {
      const std::string_view name = trimmed(table[0][column]);
      if (!name.empty() && !object.emplace(name, with_line_feeds(table[number][column])).second)
        fail("{}: two columns are named {}", file.name, excerpt(name));
    }
    rows.emplace_back(object, fmt::format("{}, row {}", file.name, number));
  }
  return rows;
}

// Each line is JSON, unless `plain_field` names what it is.
std::vector<Row> line_rows(std::string_view text, const std::string& name, const std::string& plain_field) {
  const std::string lines = with_line_feeds(text);
  std::vector<Row> rows;
  for (int64_t number = 0; const auto& part : std::views::split(lines, '\n')) {
    const std::string_view line(part.begin(), part.end());
    std::string place = fmt::format("{}, line {}", name, ++number);
    if (is_blank(line)) continue;
    const std::string_view unpadded = line.substr(0, line.find_last_not_of(" \t") + 1);
    const auto object =
        plain_field.empty() ? parse_json<nlohmann::json>(line, place) : nlohmann::json{{plain_field, unpadded}};
    rows.emplace_back(object, std::move(place));
  }
  return rows;
}

}  // namespace

Row::Row(const nlohmann::json& object, std::string place)
    : fields_(nlohmann::json::object()), place_(std::move(place)) {
  if (!object.is_object()) fail("{}: expected a JSON object, found {}", place_, object.type_name());
  for (const auto& [key, value] : object.items()) {
    if (!value.is_null() && !fields_.emplace(fold_case(key), value).second) {
      fail("{}: two fields are named \"{}\" but for letter case", place_, key);
    }
  }
}

std::optional<std::string> Row::first_of(const std::vector<std::string>& fields) const {
  const auto found = std::ranges::find_if(fields, [&](const std::string& field) { return has(field); });
  return found == fields.end() ? std::nullopt : std::optional(*found);
}

const nlohmann::json& Row::value(const std::string& field) const {
  if (!has(field)) fail("{}: the field \"{}\" is missing", place_, field);
  return fields_[field];
}

std::string Row::field_text(const std::string& field) const {
  const nlohmann::json& found = value(field);
  if (!found.is_string()) fail("{}: \"{}\" must be a string, found {}", place_, field, found.type_name());
  return found.get<std::string>();
}

std::string Row::text(const std::string& field) const {
  std::string found = field_text(field);
  if (is_blank(found)) fail("{}: the field \"{}\" is empty", place_, field);
  return found;
}

std::optional<std::string> Row::find_text(const std::string& field) const {
  return has(field) ? std::optional(field_text(field)) : std::nullopt;
}

std::optional<std::string> Row::find_word(const std::string& field) const {
  return has(field) && !fields_[field].is_string() ? fields_[field].dump() : find_text(field);
}

std::vector<Row> Row::list(const std::string& field) const {
  std::vector<Row> items;
  if (!has(field)) return items;
  if (!has_list(field)) fail("{}: \"{}\" must be a list, found {}", place_, field, fields_[field].type_name());
  for (const auto& item : fields_[field])
    items.emplace_back(item, fmt::format("{}, item {} of \"{}\"", place_, items.size() + 1, field));
  return items;
}

std::vector<Row> read_rows(const DataFile& file, const std::vector<std::string>& key_fields, PlainLines plain_lines) {
  const std::string kind = file.kind();
  const bool is_table = kind == ".csv" || kind == ".tsv";
  const std::string text = is_table || kind == ".parquet" ? "" : file.checked_text();
  const Layout layout = is_table ? Layout::kTable : layout_of(text, key_fields);
  std::vector<Row> rows;
  if (kind == ".parquet") {
    rows = numbered_rows(read_parquet(file), file);
  } else if (layout == Layout::kTable) {
    rows = csv_rows(file, key_fields);
  } else if (layout == Layout::kJsonList) {
    rows = numbered_rows(parse_json<nlohmann::json>(text, file.name, kRowLimits), file);
  } else {
    const bool is_json =
        layout == Layout::kJsonLines || plain_lines == PlainLines::kAreErrors || kind.find("json") != std::string::npos;
    rows = line_rows(text, file.name, is_json ? "" : key_fields.front());
  }
  if (rows.empty()) fail("{}: the file has no rows", file.name);
  return rows;
}

std::vector<std::string> asset_lines(std::string_view path) {
  std::vector<std::string> lines;
  for (const Row& row : line_rows(asset(path), std::string(path), "line")) lines.push_back(row.text("line"));
  return lines;
}

}  // namespace bistable
