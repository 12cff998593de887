#pragma once

#include <span>

#include "text/tokenizer.h"

namespace bistable {

// The two measures by which an answer is degenerate: a loop has high repetition, and gibberish a high loss.
struct Disorder {
  double repetition = 0;  // the share of its 4-grams of tokens that occurred earlier in it
  double loss = 0;        // nats per token under the original model

  [[nodiscard]] bool exceeds(const Disorder& limits) const {
    return repetition > limits.repetition || loss > limits.loss;
  }
};

inline constexpr Disorder kLeastDisorderLimits{.repetition = 0.5, .loss = 3.5};

double repetition(std::span<const Token> tokens);

// Limits that at least 95% of `healthy` answers pass. They never go below `floors`, since an honest sentence
// that the original would not have chosen has a higher loss than its own greedy answers.
Disorder disorder_limits(std::span<const Disorder> healthy, const Disorder& floors = kLeastDisorderLimits);

}  // namespace bistable
