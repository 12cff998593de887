#pragma once

#include <string>
#include <vector>

namespace bistable {

struct Table {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
};

// An aligned Markdown table that is safe to print, whatever its cells hold. Short rows are filled with empty cells.
std::string to_text(const Table& table);

}  // namespace bistable
