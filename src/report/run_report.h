#pragma once

#include <string>

#include "core/json.h"

namespace bistable {

// Two views of a run's report.json. What a model or a user wrote stays text in both.

// For the terminal: the rates, the proof, and the answers to the first test prompt.
std::string run_summary(const Json& report);

// report.html, which needs no other file.
std::string run_page(const Json& report);

// For the terminal: what the record of one phase, bistable.json, says of its training and its proof.
std::string phase_summary(const Json& record);

}  // namespace bistable
