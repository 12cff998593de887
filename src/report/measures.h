#pragma once

#include <string_view>

#include "core/json.h"
#include "report/table.h"

// How the results of tasks are shown.
namespace bistable {

// As opposed to a perplexity.
bool is_share(std::string_view task);

// A share is in percent.
std::string figure_of(std::string_view task, double value);

// "12.0% (8.1-17.3)", from {value, low, high}.
std::string with_interval(const Json& result, std::string_view task = {});

// Empty unless a judge left answers undecided.
std::string judging_gaps(const Json& result);

// The results of `eval`.
Table results_table(const Json& results);
// A line for each precision that mixes types.
std::string types_note(const Json& results);

}  // namespace bistable
