#include "report/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bistable {

std::string string_at(const Json& object, std::string_view key) { return object.at(key).get<std::string>(); }
double number_at(const Json& object, std::string_view key) { return object.at(key).get<double>(); }

std::string plain_value(const Json& value) {
  if (!value.is_array()) return text_or_json(value);
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(text_or_json(item));
  return fmt::to_string(fmt::join(items, ", "));
}

std::string counted(const Json& counts) {
  std::string text;
  for (const auto& [name, count] : counts.items()) {
    if (count != 0) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count.dump(), name);
  }
  return text;
}

Table settings_table(const Json& document) {
  Table table{{"setting", "value"}, {}};
  for (const auto& [key, value] : document.at("settings").items()) table.rows.push_back({key, plain_value(value)});
  return table;
}

Table hashes_table(const Json& files) {
  Table table{{"file", "SHA-256"}, {}};
  for (const Json& file : files) table.rows.push_back({string_at(file, "name"), string_at(file, "sha256")});
  return table;
}

std::string quote(std::string_view heading, std::string_view text) {
  std::string result = fmt::format("\n{}:\n> ", heading);
  for (const char byte : text) {
    result += byte;
    if (byte == '\n') result += "> ";
  }
  return result + '\n';
}

}  // namespace bistable
