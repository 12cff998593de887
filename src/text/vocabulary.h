#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/tokenizer.h"

namespace bistable::text {

// Tokens by id and ids by token.
class Vocabulary {
 public:
  Vocabulary() = default;
  // A copy's tokens would point into the original.
  Vocabulary(const Vocabulary&) = delete;
  Vocabulary& operator=(const Vocabulary&) = delete;

  void reserve(size_t count) { ids_.reserve(count); }

  void add(std::string_view token, Token id) {
    if (id >= id_limit()) tokens_.resize(id + 1);
    tokens_[id] = &ids_.emplace(token, id).first->first;
  }

  [[nodiscard]] std::optional<Token> find(std::string_view token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  // Null for an id that has no token.
  [[nodiscard]] const std::string* token(Token id) const { return id >= 0 && id < id_limit() ? tokens_[id] : nullptr; }
  [[nodiscard]] Token count() const { return static_cast<Token>(ids_.size()); }
  [[nodiscard]] Token id_limit() const { return static_cast<Token>(tokens_.size()); }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, Token, Hash, std::equal_to<>> ids_;
  std::vector<const std::string*> tokens_;
};

}  // namespace bistable::text
