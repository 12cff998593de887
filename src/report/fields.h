#pragma once

#include <string>
#include <string_view>

#include "core/json.h"
#include "report/table.h"

// What every kind of report reads from its document.
namespace bistable {

std::string string_at(const Json& object, std::string_view key);
double number_at(const Json& object, std::string_view key);

// A string as it is, a list joined by commas, anything else as JSON.
std::string plain_value(const Json& value);

// "3 Q8_0, 5 Q4_K", from an object of counts. Zeros are left out.
std::string counted(const Json& counts);

Table settings_table(const Json& document);
Table hashes_table(const Json& files);

// For a terminal. Every line is marked, so that a model's text cannot pass for a line of the summary.
std::string quote(std::string_view heading, std::string_view text);

}  // namespace bistable
