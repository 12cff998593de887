#include "report/table.h"

#include <utf8proc.h>

#include <algorithm>
#include <string_view>

#include "core/unicode.h"

namespace bistable {
namespace {

using Row = std::vector<std::string>;

// A cell cannot leave its line or its column.
std::string confine(std::string_view cell) {
  std::string result;
  for (const char byte : printable(cell)) {
    if (byte == '|') result += '\\';
    result += byte == '\n' || byte == '\t' ? ' ' : byte;
  }
  return result;
}

size_t terminal_width(std::string_view text) {
  size_t width = 0;
  for (const CodePoint& point : code_points(text)) width += utf8proc_charwidth(point.code);
  return width;
}

std::string line(const Row& row, const std::vector<size_t>& widths, char fill) {
  std::string result = "|";
  for (size_t column = 0; column < widths.size(); ++column) {
    const std::string cell = column < row.size() ? row[column] : "";
    result += fill + cell + std::string(widths[column] - terminal_width(cell) + 1, fill) + '|';
  }
  return result + '\n';
}

}  // namespace

std::string to_text(const Table& table) {
  std::vector<Row> rows = table.rows;
  rows.insert(rows.begin(), table.header);
  std::vector<size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = confine(row[column]);
      widths[column] = std::max(widths[column], terminal_width(row[column]));
    }
  }
  if (widths.empty()) return "";

  std::string result = line(rows.front(), widths, ' ') + line({}, widths, '-');
  for (size_t row = 1; row < rows.size(); ++row) result += line(rows[row], widths, ' ');
  return result;
}

}  // namespace bistable
