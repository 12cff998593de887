#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bistable {

using Token = int32_t;
using Tokens = std::vector<Token>;

// A tokenizer.json. Steps that it does not implement are refused by name. Safe to share between threads.
class Tokenizer {
 public:
  // Errors start with `source`.
  Tokenizer(std::string_view json_text, std::string_view source);

  // `add_special_tokens` applies the post-processor, which adds BOS for some families.
  [[nodiscard]] Tokens encode(std::string_view text, bool add_special_tokens = false) const;
  // Always valid UTF-8. Ids that the vocabulary lacks are left out.
  [[nodiscard]] std::string decode(std::span<const Token> tokens, bool skip_special_tokens = true) const;
  [[nodiscard]] std::optional<Token> find(std::string_view token) const;
  // One more than the greatest id.
  [[nodiscard]] int64_t size() const;

 private:
  struct Pipeline;
  std::shared_ptr<const Pipeline> pipeline_;
};

}  // namespace bistable
