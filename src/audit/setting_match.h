#pragma once

#include "audit/finding.h"
#include "model/architecture.h"

namespace bistable {

// Unless these agree, the tensors cannot be set side by side.
Findings match_sizes(const Architecture& model, const Architecture& copy);

Findings match_other_settings(const Architecture& model, const Architecture& copy);

}  // namespace bistable
