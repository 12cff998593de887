#pragma once

#include <bitset>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/tokenizer.h"

namespace bistable::text {

// Finds the tokens that are cut out of text before anything else sees it: the leftmost, then the longest.
class AddedTokens {
 public:
  struct Rule {
    Token id;
    bool lstrip;
    bool rstrip;
    bool single_word;
  };

  // Plain text, which may be empty, and the token after it, if any.
  struct Segment {
    std::string_view text;
    std::optional<Token> token;
  };

  void add(std::string_view content, const Rule& rule);
  [[nodiscard]] std::vector<Segment> split(std::string_view text) const;

 private:
  struct Match {
    size_t size = 0;
    const Rule* rule = nullptr;
  };

  [[nodiscard]] Match longest_prefix(std::string_view text) const;

  // A trie. Node 0 is the root, and an edge's key holds its parent and its byte.
  std::unordered_map<uint64_t, uint64_t> edges_;
  std::unordered_map<uint64_t, Rule> rule_at_node_;
  std::bitset<256> first_bytes_;
};

}  // namespace bistable::text
