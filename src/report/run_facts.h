#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/json.h"
#include "report/table.h"

// What a run's summary and its page both read from its report.
namespace bistable {

std::string string_at(const Json& object, std::string_view key);

std::string run_phrase(const Json& report);

// In the order of evaluation.
std::vector<std::string> run_precisions(const Json& report);

// Null where that model was not evaluated in that precision.
const Json* find_rates(const Json& report, std::string_view model, std::string_view precision);

std::string rates_title(const Json& report);
Table rates_table(const Json& report);
std::string proof_sentence(const Json& report);

// A string as it is, a list joined by commas, anything else as JSON.
std::string plain_value(const Json& value);

}  // namespace bistable
