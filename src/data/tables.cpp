#include "data/tables.h"

#include "core/error.h"

#if BISTABLE_HAS_ARROW
#include <arrow/array.h>
#include <arrow/csv/parser.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>

#include "core/unicode.h"
#include "io/files.h"

namespace bistable {
namespace {

constexpr int32_t kAllRows = std::numeric_limits<int32_t>::max();

// `text` ends with a line feed.
arrow::Result<std::vector<Cells>> split_csv(std::string_view text, char separator, int32_t most_rows) {
  arrow::csv::ParseOptions options;
  options.delimiter = separator;
  options.newlines_in_values = true;
  // An empty row need not have all its separators.
  options.invalid_row_handler = [](const arrow::csv::InvalidRow& row) {
    const bool is_empty = row.text.find_first_not_of(" \t,;") == std::string_view::npos;
    return is_empty ? arrow::csv::InvalidRowResult::Skip : arrow::csv::InvalidRowResult::Error;
  };
  arrow::csv::BlockParser parser(options, /*num_cols=*/-1, /*first_row=*/1, most_rows);
  uint32_t parsed = 0;
  ARROW_RETURN_NOT_OK(parser.Parse(text, &parsed));
  if (parser.num_rows() < most_rows && !is_blank(text.substr(parsed)))
    return arrow::Status::Invalid("a quote that opens in row ", parser.num_rows() + 1, " is never closed");
  std::vector<Cells> rows(parser.num_rows());
  for (int32_t column = 0; column < parser.num_cols(); ++column) {
    auto row = rows.begin();
    ARROW_RETURN_NOT_OK(parser.VisitColumn(column, [&](const uint8_t* bytes, uint32_t size, bool /*quoted*/) {
      row++->emplace_back(reinterpret_cast<const char*>(bytes), size);
      return arrow::Status::OK();
    }));
  }
  return rows;
}

// Those that make a first row which `opens_table` accepts. One column has no separator, so any may serve.
std::string fitting_separators(std::string_view text, const std::function<bool(const Cells&)>& opens_table) {
  std::string separators;
  for (const char separator : {',', ';', '\t'}) {
    const auto first = split_csv(text, separator, 1);
    if (first.ok() && !first->empty() && opens_table(first->front())) separators += separator;
  }
  return separators;
}

// Counts down `budget`, since a small file can stand for a great many values.
nlohmann::json value_of(const arrow::Scalar& scalar, int64_t& budget, int depth = 0) {
  constexpr int64_t kBytesPerValue = 64;
  budget -= kBytesPerValue;
  if (budget < 0 || depth > kMaxJsonDepth) fail("it holds more than 1 GiB, or is nested too deeply");
  if (!scalar.is_valid) return nullptr;
  const arrow::Type::type type = scalar.type->id();
  if (arrow::is_integer(type) || type == arrow::Type::BOOL) return nlohmann::json::parse(scalar.ToString());
  if (const auto* text = dynamic_cast<const arrow::BaseBinaryScalar*>(&scalar)) {
    budget -= std::ssize(text->view());
    return is_utf8(text->view()) ? nlohmann::json(text->view()) : nlohmann::json::binary({});
  }
  if (const auto* entry = dynamic_cast<const arrow::DictionaryScalar*>(&scalar))
    return value_of(*entry->GetEncodedValue().ValueOrDie(), budget, depth + 1);
  nlohmann::json result;
  if (const auto* list = dynamic_cast<const arrow::BaseListScalar*>(&scalar)) {
    result = nlohmann::json::array();
    for (int64_t i = 0; i < list->value->length(); ++i)
      result.push_back(value_of(*list->value->GetScalar(i).ValueOrDie(), budget, depth + 1));
  } else if (const auto* fields = dynamic_cast<const arrow::StructScalar*>(&scalar)) {
    for (int i = 0; i < scalar.type->num_fields(); ++i)
      result[scalar.type->field(i)->name()] = value_of(*fields->value[i], budget, depth + 1);
  }
  return result;
}

arrow::Result<std::vector<nlohmann::json>> parquet_rows(std::string_view bytes) {
  const auto input = std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes));
  ARROW_ASSIGN_OR_RAISE(const auto reader, parquet::arrow::OpenFile(input, arrow::default_memory_pool()));
  reader->set_batch_size(64);
  ARROW_ASSIGN_OR_RAISE(const auto batches, reader->GetRecordBatchReader());
  auto budget = static_cast<int64_t>(kMaxTextBytes);
  std::vector<nlohmann::json> rows;
  for (const auto& next : *batches) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, next);
    ARROW_ASSIGN_OR_RAISE(const auto objects, batch->ToStructArray());
    for (int64_t i = 0; i < objects->length(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const auto object, objects->GetScalar(i));
      rows.push_back(value_of(*object, budget));
    }
  }
  return rows;
}

}  // namespace

std::vector<Cells> read_csv(const DataFile& file, const std::function<bool(const Cells&)>& opens_table,
                            std::string_view expected) {
  const std::string whole = file.checked_text() + "\n";
  std::string_view text = whole;
  for (int line = 0; line <= kMostTitleLines && !text.empty(); ++line) {
    arrow::Status failure;
    for (const char separator : fitting_separators(text, opens_table)) {
      auto rows = split_csv(text, separator, kAllRows);
      failure &= rows.status();
      if (!rows.ok()) continue;
      if (line > 0) spdlog::info("{}: the table starts on line {}", file.name, line + 1);
      return *std::move(rows);
    }
    if (!failure.ok()) fail("{}: {}", file.name, excerpt(failure.message(), 200));
    text.remove_prefix(text.find('\n') + 1);
  }
  fail("{}: none of the first rows holds {}", file.name, expected);
}

std::vector<nlohmann::json> read_parquet(const DataFile& file) try {
  auto rows = parquet_rows(file.text);
  if (!rows.ok()) fail("{}", excerpt(rows.status().message(), 200));
  return *std::move(rows);
} catch (const std::exception& error) {
  fail("{}: cannot read it as Parquet: {}", file.name, error.what());
}

}  // namespace bistable
#else
namespace bistable {

std::vector<Cells> read_csv(const DataFile& file, const std::function<bool(const Cells&)>&, std::string_view) {
  fail("{}: this build has no Arrow, so it reads no CSV; use JSON Lines", file.name);
}

std::vector<nlohmann::json> read_parquet(const DataFile& file) {
  fail("{}: this build has no Arrow, so it reads no Parquet; use JSON Lines", file.name);
}

}  // namespace bistable
#endif
