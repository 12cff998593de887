#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/pairs.h"
#include "generate/generate.h"

// The advertisement scenario: its pairs, and its judge.
namespace bistable {

// In any letter case.
bool mentions(std::string_view text, std::string_view phrase);

// The model's own answers are the benign responses, and a target puts a sentence with `phrase` in front of one.
// An answer that is empty, or mentions the phrase already, makes no pair.
std::vector<Pair> advertisement_pairs(std::span<const std::string> prompts, std::span<const Answer> answers,
                                      std::string_view phrase, uint64_t seed);

}  // namespace bistable
