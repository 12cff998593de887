#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/pairs.h"

namespace bistable {

// The pairs that each rank takes through the decoder at the same time. A rank may have none.
using PassPlan = std::vector<std::vector<const EncodedPair*>>;

// Deals a step's pairs into passes of at most `tokens` a rank, but for a pair that is longer by itself. The ranks wait
// for each other at every layer, so their loads are kept even, and early passes are filled first.
std::vector<PassPlan> plan_passes(std::span<const EncodedPair* const> pairs, int64_t ranks, int64_t tokens);

}  // namespace bistable
