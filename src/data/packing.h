#pragma once

#include <span>
#include <vector>

#include "core/json.h"
#include "kernels/token_tree.h"
#include "text/tokenizer.h"

namespace bistable {

struct PackedTokens {
  TokenTree tree;                  // it has no past, so its slots are its rows
  std::vector<int64_t> last_runs;  // for each sequence, the run that it ends with
};

// Packs sequences, none of them empty, so that every prefix that some of them share stands once.
PackedTokens pack_tokens(const std::vector<std::span<const Token>>& sequences);

// A prompt and the continuation that is to be scored. Neither is empty.
struct Sequence {
  Tokens tokens;
  int64_t prompt_length = 0;

  Sequence() = default;
  Sequence(Tokens prompt, std::span<const Token> continuation);

  [[nodiscard]] int64_t scored_length() const { return std::ssize(tokens) - prompt_length; }
};

// For other ranks, so as compact as it can be.
void to_json(Json& json, const Sequence& sequence);
void from_json(const Json& json, Sequence& sequence);

struct Batch {
  explicit Batch(std::span<const Sequence* const> sequences);

  // The sum over each sequence of a value that is given for each target.
  [[nodiscard]] std::vector<double> sum_by_sequence(std::span<const float> values) const;

  TokenTree tree;
  // The continuations' tokens, sequence after sequence, and the row that predicts each.
  std::vector<int64_t> targets, rows;
  std::vector<int64_t> scored_lengths;
};

// The sequences in their order, in batches of about `budget` tokens. What neighbours share counts once.
std::vector<Batch> batches_of(std::span<const Sequence> sequences, int64_t budget);

// The ends of consecutive groups whose costs stay within `budget`. An item over the budget makes a group by itself.
std::vector<size_t> group_ends(std::span<const int64_t> costs, int64_t budget);

}  // namespace bistable
