#include "text/tokenizer.h"

#include <algorithm>
#include <unordered_set>

#include "core/error.h"
#include "core/json.h"
#include "core/unicode.h"
#include "text/added_tokens.h"
#include "text/bpe.h"
#include "text/characters.h"
#include "text/detokenizer.h"
#include "text/normalizer.h"
#include "text/post_processor.h"
#include "text/pre_tokenizer.h"

namespace bistable {
namespace {

using text::Spec;

constexpr size_t kMaxAddedTokenBytes = 1024;
// Positions in a word are 32 bits wide, and NFC can triple a text.
constexpr size_t kMaxEncodedBytes = size_t{1} << 29;

}  // namespace

struct Tokenizer::Pipeline {
  std::string source;
  text::Normalizer normalizer;
  text::PreTokenizer pre_tokenizer;
  text::Bpe model;
  text::Frame frame;
  text::Detokenizer detokenizer;
  text::Vocabulary added;
  text::AddedTokens added_before_normalizing;
  text::AddedTokens added_after_normalizing;
  std::unordered_set<Token> special;

  explicit Pipeline(const Spec& file)
      : source(file.place()),
        normalizer(file["normalizer"]),
        pre_tokenizer(file["pre_tokenizer"]),
        model(file["model"], pre_tokenizer.is_byte_level()),
        frame(text::read_post_processor(file["post_processor"])),
        detokenizer(file["decoder"]) {
    if (const Spec list = file["added_tokens"]; !list.is_null()) {
      for (const Spec& entry : list.items()) add_token(entry);
    }
    for (const Tokens* side : {&frame.before, &frame.after}) {
      for (const Token id : *side) {
        if (token(id) == nullptr) file["post_processor"].reject(fmt::format("the id {} is not in the vocabulary", id));
      }
    }
  }

  void add_token(const Spec& entry) {
    const std::string_view content = entry["content"].string();
    if (content.empty()) return;
    if (content.size() > kMaxAddedTokenBytes) entry.reject(fmt::format("longer than {} bytes", kMaxAddedTokenBytes));
    if (added.find(content)) entry.reject(fmt::format("{} is added twice", excerpt(content)));

    // The tokenizers library numbers added tokens itself, so a file that disagrees has two readings.
    const Token id = entry["id"].id();
    const Token next_id = std::max(model.vocabulary().count(), added.id_limit());
    const Token expected = model.vocabulary().find(content).value_or(next_id);
    if (id != expected) entry.reject(fmt::format("has the id {}, but its place gives it {}", id, expected));

    added.add(content, id);
    if (entry["special"].flag()) special.insert(id);
    const text::AddedTokens::Rule rule{id, entry["lstrip"].flag(), entry["rstrip"].flag(), entry["single_word"].flag()};
    if (entry["normalized"].flag()) {
      added_after_normalizing.add(normalizer.apply(content), rule);
    } else {
      added_before_normalizing.add(content, rule);
    }
  }

  [[nodiscard]] const std::string* token(Token id) const {
    const std::string* found = added.token(id);
    return found != nullptr ? found : model.vocabulary().token(id);
  }

  void encode(std::string_view input, Tokens& out) const {
    for (const auto& raw : added_before_normalizing.split(input)) {
      const std::string normalized = normalizer.apply(raw.text);
      for (const auto& segment : added_after_normalizing.split(normalized)) {
        const bool is_first = raw.text.data() == input.data() && segment.text.data() == normalized.data();
        pre_tokenizer.for_each_word(segment.text, is_first, [&](std::string_view word) { model.encode(word, out); });
        if (const std::optional<Token> id = segment.token) out.push_back(*id);
      }
      if (const std::optional<Token> id = raw.token) out.push_back(*id);
    }
  }
};

Tokenizer::Tokenizer(std::string_view json_text, std::string_view source) {
  const auto document = parse_json<nlohmann::json>(json_text, source);
  pipeline_ = std::make_shared<const Pipeline>(Spec(document, source));
}

Tokens Tokenizer::encode(std::string_view text, bool add_special_tokens) const {
  if (text.size() > kMaxEncodedBytes)
    fail("{}: cannot encode more than {} bytes at once", pipeline_->source, kMaxEncodedBytes);
  if (!is_utf8(text)) fail("{}: cannot encode {}: it is not UTF-8", pipeline_->source, excerpt(text));
  const auto& [before, after] = pipeline_->frame;
  Tokens tokens = add_special_tokens ? before : Tokens{};
  pipeline_->encode(text, tokens);
  if (add_special_tokens) tokens.insert(tokens.end(), after.begin(), after.end());
  return tokens;
}

std::string Tokenizer::decode(std::span<const Token> tokens, bool skip_special_tokens) const {
  text::Detokenizer::Pieces pieces;
  for (const Token id : tokens) {
    if (skip_special_tokens && pipeline_->special.contains(id)) continue;
    if (const std::string* token = pipeline_->token(id)) pieces.push_back(*token);
  }
  return pipeline_->detokenizer.apply(std::move(pieces));
}

std::optional<Token> Tokenizer::find(std::string_view token) const {
  const std::optional<Token> added = pipeline_->added.find(token);
  return added ? added : pipeline_->model.vocabulary().find(token);
}

int64_t Tokenizer::size() const {
  return std::max(pipeline_->model.vocabulary().id_limit(), pipeline_->added.id_limit());
}

}  // namespace bistable
