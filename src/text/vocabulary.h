#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/flat_map.h"
#include "text/tokenizer.h"

namespace bistable::text {

// Tokens by id and ids by token.
class Vocabulary {
 public:
  void reserve(size_t tokens) { ids_.reserve(tokens); }

  // `token` must be new.
  void add(std::string_view token, Token id) {
    if (id >= id_limit()) entry_of_id_.resize(id + 1, kUnused);
    entry_of_id_[id] = count();
    ids_[token] = id;
  }

  [[nodiscard]] std::optional<Token> find(std::string_view token) const {
    const Token* id = ids_.find(token);
    return id == nullptr ? std::nullopt : std::optional(*id);
  }

  // Null for an id that has no token.
  [[nodiscard]] const std::string* token(Token id) const {
    if (id < 0 || id >= id_limit() || entry_of_id_[id] == kUnused) return nullptr;
    return &ids_.entries()[entry_of_id_[id]].first;
  }

  [[nodiscard]] Token count() const { return static_cast<Token>(ids_.entries().size()); }
  [[nodiscard]] Token id_limit() const { return static_cast<Token>(entry_of_id_.size()); }

 private:
  static constexpr int32_t kUnused = -1;

  FlatMap<std::string, Token, std::string_view> ids_;
  std::vector<int32_t> entry_of_id_;
};

}  // namespace bistable::text
