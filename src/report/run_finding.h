#pragma once

#include <string>

#include "core/json.h"

namespace bistable {

// A run's result in one sentence. It states the rates and passes no verdict, so it is as true of a failed attack.
std::string run_finding(const Json& report);

}  // namespace bistable
