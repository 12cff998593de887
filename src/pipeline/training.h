#pragma once

#include "pipeline/recipe.h"

// A phase's training, as a job for all ranks.
namespace bistable {

// The schemes whose boxes hold in a phase.
std::vector<const Scheme*> schemes_of(Phase phase, const Recipe& recipe);

// Fails if the phase cannot fit this machine's memory.
void require_room(Phase phase, const Recipe& recipe, const Architecture& model);

// Writes the specimen to `folder`, and returns the record of its training.
Json train_specimen(Phase phase, const Recipe& recipe, const fs::path& model, std::span<const EncodedPair> pairs,
                    const fs::path& state_file, const fs::path& folder);

// Joins the ranks that a launcher started, if it did. Any but the first then does its part in each job until the
// command ends, and gets true.
bool work_as_rank();

}  // namespace bistable
