#pragma once

#include "core/json.h"
#include "report/html.h"

namespace bistable {

// One fold per test prompt, with its answers side by side. The first is open.
Html answers_by_prompt(const Json& report);

}  // namespace bistable
