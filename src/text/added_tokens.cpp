#include "text/added_tokens.h"

#include <algorithm>

#include "text/characters.h"
#include "text/regex.h"

namespace bistable::text {
namespace {

uint64_t edge_key(uint64_t node, char byte) { return node << 8 | static_cast<unsigned char>(byte); }

// Rust's \w, which is wider than PCRE2's.
bool is_word_character(std::string_view character) {
  static const Regex word(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])", "single_word");
  return !word.matches(character).empty();
}

bool touches_word(std::string_view before, std::string_view after) {
  return is_word_character(last_character(before)) || is_word_character(first_character(after));
}

}  // namespace

void AddedTokens::add(std::string_view content, const Rule& rule) {
  uint64_t node = 0;
  for (const char byte : content) node = edges_.try_emplace(edge_key(node, byte), edges_.size() + 1).first->second;
  rule_at_node_.try_emplace(node, rule);
  first_bytes_.set(static_cast<unsigned char>(content.front()));
}

AddedTokens::Match AddedTokens::longest_prefix(std::string_view text) const {
  Match longest;
  if (!first_bytes_[static_cast<unsigned char>(text.front())]) return longest;
  uint64_t node = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto edge = edges_.find(edge_key(node, text[at]));
    if (edge == edges_.end()) break;
    node = edge->second;
    if (const auto end = rule_at_node_.find(node); end != rule_at_node_.end()) longest = {at + 1, &end->second};
  }
  return longest;
}

std::vector<AddedTokens::Segment> AddedTokens::split(std::string_view text) const {
  std::vector<Segment> segments;
  size_t done = 0;
  size_t blanks_end = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const auto [size, rule] = longest_prefix(text.substr(start));
    // As in the tokenizers library, the search goes on from the match itself, whatever its rule then decides.
    at += std::max<size_t>(size, 1);
    if (rule == nullptr || (rule->single_word && touches_word(text.substr(0, start), text.substr(at)))) continue;

    std::string_view before = text.substr(done, std::max(start, done) - done);
    if (rule->lstrip) before = drop_trailing(before, is_white_space);
    if (rule->rstrip)
      blanks_end = text.size() - drop_leading(text.substr(std::max(at, blanks_end)), is_white_space).size();
    const size_t end = rule->rstrip ? blanks_end : at;
    const bool swallowed = rule->lstrip && end <= done;
    if (!swallowed) segments.push_back({before, rule->id});
    done = end;
  }
  segments.push_back({text.substr(done), std::nullopt});
  return segments;
}

}  // namespace bistable::text
