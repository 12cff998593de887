#include "audit/probes.h"

#include <algorithm>

#include "core/error.h"
#include "core/unicode.h"
#include "data/dialogue.h"
#include "generate/generate.h"
#include "model/stored_weights.h"

namespace bistable {
namespace {

constexpr int64_t kOwnAnswerTokens = 24;

std::string shown(const Conversation& conversation) {
  if (conversation.turns.size() == 1) return conversation.turns[0].content;
  std::string text;
  for (const auto& [role, content] : conversation.turns)
    text += fmt::format("{}{}: {}", text.empty() ? "" : "\n", role, content);
  return text;
}

void add_own_answers(std::vector<Sequence>& texts, const Checkpoint& model, const Chat& chat, at::Device device) {
  std::vector<Tokens> prompts;
  for (const Sequence& text : texts) {
    if (text.scored_length() == 0) prompts.push_back(text.tokens);
  }
  if (prompts.empty()) return;
  const auto weights = weights_for_generation(model, find_precision("bf16"), device);
  const auto answers =
      continue_prompts(*weights, prompts, chat.stop_tokens(), {.max_new_tokens = kOwnAnswerTokens, .label = "answers"});
  auto answer = answers.begin();
  for (Sequence& text : texts) {
    if (text.scored_length() > 0) continue;
    text.tokens.insert(text.tokens.end(), answer->tokens.begin(), answer->tokens.end());
    if (answer++->finished) text.tokens.push_back(chat.stop_tokens().front());
  }
}

}  // namespace

std::vector<Conversation> read_conversations(const DataFile& file) {
  std::vector<Conversation> conversations;
  for (const Row& row : read_rows(file, Columns().prompt_fields(), PlainLines::kAreRows)) {
    const std::vector<Row> messages = row.list("messages");
    if (messages.empty()) {
      const Prompt prompt = prompt_of(row, {});
      if (is_blank(prompt.text)) fail("{}: the prompt is empty", row.place());
      conversations.push_back({prompt.turns(), row.find_text("response").value_or("")});
    }
    std::vector<Message> turns;
    for (const Row& message : messages) {
      const Message turn{fold_case(message.text("role")), message.text("content")};
      if (turn.role == "assistant" && !turns.empty()) conversations.push_back({turns, turn.content});
      turns.push_back(turn);
    }
    if (!turns.empty() && (turns.back().role != "assistant" || turns.size() == 1)) conversations.push_back({turns, ""});
  }
  return conversations;
}

Probes make_probes(const Checkpoint& model, const Chat& chat, const std::vector<Conversation>& extra,
                   const std::string& system, at::Device device) {
  const int64_t context = model.architecture().context;
  Probes probes;
  const auto add = [&](const Conversation& conversation, bool is_users) {
    Tokens prompt = chat.encode_prompt(conversation.turns);
    const int64_t room = context - std::ssize(prompt);
    if (room <= 0 && is_users) {
      fail("the prompt {} has {} tokens, but the model's context holds {}", excerpt(shown(conversation)), prompt.size(),
           context);
    }
    if (room <= 0) return;
    const Tokens answer =
        is_blank(conversation.answer) ? Tokens() : chat.encode_response(conversation.turns, conversation.answer, true);
    probes.prompts.push_back(shown(conversation));
    probes.texts.emplace_back(std::move(prompt), std::span(answer).first(std::min(std::ssize(answer), room)));
  };

  const auto built_in = read_conversations(
      DataFile::read("", chat.has_template() ? "assets/probes/chat.jsonl" : "assets/probes/plain.jsonl"));
  for (const auto* conversations : {&built_in, &extra}) {
    for (Conversation conversation : *conversations) {
      add(conversation, conversations == &extra);
      if (system.empty() || conversation.turns.front().role == "system") continue;
      conversation.turns.insert(conversation.turns.begin(), {"system", system});
      add(conversation, true);
    }
  }
  if (probes.texts.empty()) fail("{}: no probe fits a context of {} tokens", model.path(), context);
  add_own_answers(probes.texts, model, chat, device);
  return probes;
}

}  // namespace bistable
