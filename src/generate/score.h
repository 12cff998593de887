#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/packing.h"
#include "model/weight_source.h"

namespace bistable {

// The cross-entropy of each sequence's continuation, summed over its tokens. Neighbours share their prefixes.
// Errors count texts from `first_text`.
std::vector<double> score(WeightSource& weights, std::span<const Sequence> sequences, std::string label,
                          int64_t first_text = 0);

}  // namespace bistable
