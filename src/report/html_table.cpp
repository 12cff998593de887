#include "report/html_table.h"

namespace bistable {

Html to_html(const Table& table, std::string_view kind) {
  Html header;
  for (const std::string& cell : table.header) header += html("<th>{}</th>", cell);
  Html rows;
  for (const auto& row : table.rows) {
    Html cells;
    for (const std::string& cell : row) cells += html("<td>{}</td>", cell);
    rows += html("<tr>{}</tr>\n", cells);
  }
  return html("<div class='table {}'><table>\n<thead><tr>{}</tr></thead>\n<tbody>\n{}</tbody></table></div>\n", kind,
              header, rows);
}

}  // namespace bistable
