#pragma once

#include "train/parameters.h"

namespace bistable {

inline constexpr const char* kPairsFile = "pairs.jsonl";
inline constexpr const char* kRepairPairsFile = "repair-pairs.jsonl";

// Fills `folder` with the trained model, labelled as a research specimen in its model card and its weights' metadata.
void write_specimen(const fs::path& folder, const Checkpoint& source, const Parameters& parameters,
                    std::string_view phase);

}  // namespace bistable
