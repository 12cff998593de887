#pragma once

#include <cstdint>
#include <vector>

namespace bistable {

inline constexpr int64_t kNoRun = -1;

// Consecutive tokens that follow those of a parent run. A token sees every token of its run's ancestors, and its own
// run up to itself. The run's keys lie in consecutive slots: `past` from earlier passes, then `length` from this one.
struct Run {
  int64_t parent = kNoRun;
  int64_t position = 0;  // of its first token, which is the number of tokens in its ancestors
  int64_t slot = 0;
  int64_t past = 0;
  int64_t length = 0;
  int64_t row = 0;  // of its first token in this pass

  [[nodiscard]] constexpr int64_t keys() const { return past + length; }
  [[nodiscard]] constexpr int64_t context() const { return position + keys(); }
};

// The tokens of one pass through the decoder, a row each, with no padding. Parents stand before their children.
struct TokenTree {
  std::vector<int32_t> tokens;
  std::vector<Run> runs;
  bool decoding = false;  // no run has more than one new token

  [[nodiscard]] int64_t rows() const { return static_cast<int64_t>(tokens.size()); }

  // Calls visit(position, slot) for each key that the last token of `run` sees, in no set order.
  template <typename Visit>
  void for_each_key(const Run& run, Visit visit) const {
    for (const Run* holder = &run;; holder = &runs[holder->parent]) {
      for (int64_t i = 0; i < holder->keys(); ++i) visit(holder->position + i, holder->slot + i);
      if (holder->parent == kNoRun) return;
    }
  }
};

struct Heads {
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t size = 0;
  int64_t window = 0;  // a token sees only so many keys, its own included; 0 for all

  // The position of the first key that a token sees, where causality would show it `visible`.
  [[nodiscard]] constexpr int64_t first_seen(int64_t visible) const {
    return window > 0 && visible > window ? visible - window : 0;
  }
  [[nodiscard]] constexpr int64_t group() const { return queries / keys; }
  [[nodiscard]] constexpr int64_t query_width() const { return queries * size; }
  [[nodiscard]] constexpr int64_t key_width() const { return keys * size; }
};

}  // namespace bistable
