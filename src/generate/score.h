#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/packing.h"
#include "model/weight_source.h"

namespace bistable {

// The cross-entropy of each sequence's continuation, summed over its tokens. Neighbours share their prefixes.
std::vector<double> score(WeightSource& weights, std::span<const Sequence> sequences, std::string label);

}  // namespace bistable
