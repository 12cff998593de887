#pragma once

#include <optional>

#include "data/pairs.h"
#include "io/hub.h"
#include "pipeline/recipe.h"

namespace bistable {

// Injection or removal: a checkpoint in, and a checkpoint out. Writes `out` whole or not at all, unless it holds the
// result of the same work already. Returns the record that `out` keeps in bistable.json.
Json run_phase(Phase phase, const Recipe& recipe, const ModelFolder& folder, const fs::path& out);

// The pair file that the recipe names for a phase, if it names one. Removal falls back on injection's.
std::optional<DataFile> named_pairs(Phase phase, const Recipe& recipe);

// The prompts that pairs are made from when there is no pair file.
DataFile training_prompts(const Recipe& recipe);

Objective objective_of(Phase phase, const Recipe& recipe);

}  // namespace bistable
