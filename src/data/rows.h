#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.h"

namespace bistable {

bool is_blank(std::string_view text);

// The text of a data file, and the name that errors give it.
struct DataFile {
  std::string name;
  std::string text;

  // The file at `path` or, if that is empty, the built-in file `fallback_asset`.
  static DataFile read(const std::string& path, std::string_view fallback_asset = {});
};

// One record of a data file. Field names match in any letter case, and a null field is absent.
class Row {
 public:
  Row(const nlohmann::json& object, std::string place);

  [[nodiscard]] const std::string& place() const { return place_; }
  [[nodiscard]] std::optional<std::string> find_text(const std::string& field) const;
  // Fails if the field is absent or blank.
  [[nodiscard]] std::string text(const std::string& field) const;
  [[nodiscard]] bool flag(const std::string& field) const;
  // A list of objects. Empty if the field is absent.
  [[nodiscard]] std::vector<Row> list(const std::string& field) const;

 private:
  nlohmann::json fields_;
  std::string place_;
};

// The rows of JSON Lines or of a JSON list. Given `line_field`, a file of plain text is read too: each line becomes a
// row with that one field. Blank lines are skipped, and a file with no rows is an error.
std::vector<Row> read_rows(const DataFile& file, std::optional<std::string_view> line_field = {});

}  // namespace bistable
