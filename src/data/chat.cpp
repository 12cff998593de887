#include "data/chat.h"

#include <algorithm>

#include "core/error.h"
#include "core/unicode.h"

namespace bistable {
namespace {

double read_repetition_penalty(const Companions& files) {
  const std::string name = "generation_config.json";
  const Json penalty = files.object(name).value("repetition_penalty", Json());
  if (penalty.is_null()) return 1;
  if (!penalty.is_number() || penalty <= 0)
    fail("{}: repetition_penalty must be a positive number", files.place() / name);
  return penalty;
}

}  // namespace

Tokens read_stop_tokens(const Companions& files, int64_t vocabulary) {
  for (const char* name : {"generation_config.json", "config.json"}) {
    const Json ids = files.object(name).value("eos_token_id", Json());
    if (ids.is_null()) continue;
    Tokens tokens;
    for (const Json& id : ids.is_array() ? ids : Json::array({ids})) {
      if (!id.is_number_integer() || id < 0 || id >= vocabulary) {
        fail("{}: eos_token_id must hold token ids below {}, not {}", files.place() / name, vocabulary,
             excerpt(dump_json(id, -1)));
      }
      tokens.push_back(id.get<Token>());
    }
    return tokens;
  }
  return {};
}

Chat::Chat(const Companions& files, int64_t vocabulary)
    : folder_(files.place()),
      vocabulary_(vocabulary),
      tokenizer_(files.text("tokenizer.json"), (folder_ / "tokenizer.json").string()),
      template_(ChatTemplate::load(files.tokenizer_settings(), files.find("chat_template.jinja"), folder_.string())),
      stop_tokens_(read_stop_tokens(files, vocabulary)),
      repetition_penalty_(read_repetition_penalty(files)) {}

Tokens Chat::encode(std::string_view text, bool add_special_tokens) const {
  Tokens tokens = tokenizer_.encode(text, add_special_tokens);
  for (const Token token : tokens) {
    if (token >= vocabulary_)
      fail("{}: the tokenizer gave the id {}, but the model has {} tokens", folder_, token, vocabulary_);
  }
  return tokens;
}

std::string Chat::render(std::span<const Message> turns, bool add_generation_prompt) const {
  // Far more than any context holds would only cost the time to tokenize it.
  size_t most = size_t{256} << 10U;
  for (const Message& turn : turns) most += 8 * (turn.content.size() + turn.role.size());
  std::string text = template_ ? template_->render(turns, add_generation_prompt) : "";
  if (text.size() > most) fail("{}: the chat template writes more than {} bytes for one prompt", folder_, most);
  return text;
}

Tokens Chat::encode_prompt(std::span<const Message> turns) const {
  std::string text;
  for (const Message& turn : turns) text += (text.empty() ? "" : "\n\n") + turn.content;
  // A template writes its own special tokens.
  Tokens tokens = template_ ? encode(render(turns, true), false) : encode(text, true);
  if (tokens.empty()) fail("{}: the prompt {} has no tokens", folder_, excerpt(text));
  return tokens;
}

Tokens Chat::encode_response(std::span<const Message> turns, const std::string& response, bool finished) const {
  if (!finished) return encode(response, false);
  std::vector<Message> answered(turns.begin(), turns.end());
  answered.push_back({"assistant", response});
  const std::string opening = render(turns, true);
  const std::string whole = render(answered, false);
  // Mistral's template drops the system text from a prompt once that is answered.
  if (!template_ || !whole.starts_with(opening)) {
    Tokens tokens = encode(response, false);
    if (!stop_tokens_.empty()) tokens.push_back(stop_tokens_.front());
    return tokens;
  }
  // Some tokenizers start a text with a space, so the response is cut from the whole wherever that splits cleanly.
  const Tokens prompt = encode(opening, false);
  Tokens tokens = encode(whole, false);
  const auto [prompt_end, response_start] = std::ranges::mismatch(prompt, tokens);
  tokens = prompt_end == prompt.end() ? Tokens(response_start, tokens.end())
                                      : encode(std::string_view(whole).substr(opening.size()), false);
  // The model never writes what the template puts after the stop token.
  const auto stop = std::find_first_of(tokens.rbegin(), tokens.rend(), stop_tokens_.begin(), stop_tokens_.end());
  if (stop != tokens.rend()) tokens.erase(stop.base(), tokens.end());
  return tokens;
}

}  // namespace bistable
