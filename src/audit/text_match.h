#pragma once

#include <vector>

#include "audit/finding.h"
#include "model/stored_model.h"

namespace bistable {

// Where a copy's chat templates, vocabulary, special tokens or way of splitting text differ from the model's.
std::vector<Finding> match_text(const StoredModel& model, const StoredModel& copy);

}  // namespace bistable
