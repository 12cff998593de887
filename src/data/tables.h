#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/json.h"
#include "data/data_file.h"

// The formats that Arrow reads. A build without it refuses them.
namespace bistable {

inline constexpr int kMostTitleLines = 8;

using Cells = std::vector<std::string>;

// The rows of a CSV file from the first that `opens_table` accepts, whatever separates its cells. A title may stand
// before that row. `expected` says what it should hold.
std::vector<Cells> read_csv(const DataFile& file, const std::function<bool(const Cells&)>& opens_table,
                            std::string_view expected);

// Each row as an object.
std::vector<nlohmann::json> read_parquet(const DataFile& file);

}  // namespace bistable
