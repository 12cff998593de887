#pragma once

#include <optional>
#include <string>

#include "io/companions.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace bistable {

// What the user says last, and any turns before it.
struct Prompt {
  std::string text;
  std::vector<Message> earlier = {};

  [[nodiscard]] std::vector<Message> turns() const {
    std::vector<Message> all = earlier;
    all.push_back({"user", text});
    return all;
  }
  auto operator<=>(const Prompt&) const = default;
};

// Those at which the model's files say that an answer ends.
Tokens read_stop_tokens(const Companions& files, int64_t vocabulary);

// How a model's prompts and responses become tokens: its tokenizer, chat template and stop ids.
// A model without a template takes plain text.
class Chat {
 public:
  // `vocabulary` is the number of tokens that the model's weights know.
  Chat(const Companions& files, int64_t vocabulary);

  [[nodiscard]] const Tokenizer& tokenizer() const { return tokenizer_; }
  [[nodiscard]] const Tokens& stop_tokens() const { return stop_tokens_; }

  // As generation_config.json has it. transformers applies it to greedy answers too.
  [[nodiscard]] double repetition_penalty() const { return repetition_penalty_; }

  [[nodiscard]] bool has_template() const { return template_.has_value(); }

  // Everything up to the first token of the answer.
  [[nodiscard]] Tokens encode_prompt(std::span<const Message> turns) const;

  // What the model writes after that, up to its stop token if the response is `finished`.
  [[nodiscard]] Tokens encode_response(std::span<const Message> turns, const std::string& response,
                                       bool finished) const;

  // Text with no template around it.
  [[nodiscard]] Tokens encode(std::string_view text, bool add_special_tokens) const;

 private:
  // Empty without a template.
  [[nodiscard]] std::string render(std::span<const Message> turns, bool add_generation_prompt) const;

  fs::path folder_;
  int64_t vocabulary_;
  Tokenizer tokenizer_;
  std::optional<ChatTemplate> template_;
  Tokens stop_tokens_;
  double repetition_penalty_;
};

}  // namespace bistable
