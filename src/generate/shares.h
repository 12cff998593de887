#pragma once

#include "data/packing.h"
#include "generate/generate.h"

// Prompts and texts, split over the ranks. Each opens the model for itself.
namespace bistable {

bool can_split(const WeightSource& weights);

std::vector<Continuation> continue_on_all_ranks(WeightSource& weights, std::span<const Tokens> prompts,
                                                std::span<const Token> stop_tokens, const GenerationOptions& options);
std::vector<double> score_on_all_ranks(WeightSource& weights, std::span<const Sequence> sequences,
                                       const std::string& label);

// Another rank's part in either.
void serve_split(const Json& request);

}  // namespace bistable
