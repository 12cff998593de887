#pragma once

#include <utility>

#include "core/unicode.h"
#include "text/jinja/lexer.h"
#include "text/jinja/limits.h"

namespace bistable::jinja {

// The parsers' place in a template.
class Cursor {
 public:
  Cursor(std::string_view code, std::string_view source) : lexemes_(lex(code, source)), source_(source) {}

  [[nodiscard]] const Lexeme& peek(size_t ahead = 0) const {
    return lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)];
  }
  [[nodiscard]] bool at(Lexeme::Type type) const { return peek().type == type; }

  // Whether a name or symbol with this spelling comes next.
  [[nodiscard]] bool at(std::string_view word, size_t ahead = 0) const {
    const Lexeme& lexeme = peek(ahead);
    return (lexeme.type == Lexeme::Type::kName || lexeme.type == Lexeme::Type::kSymbol) && lexeme.text == word;
  }

  const std::string& take() {
    const Lexeme& taken = peek();
    ++at_;
    return taken.text;
  }

  template <typename Wanted>
  bool accept(Wanted wanted) {
    if (!at(wanted)) return false;
    take();
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) expected(fmt::format("'{}'", word));
  }

  const std::string& expect_name() {
    if (!at(Lexeme::Type::kName)) expected("a name");
    return take();
  }

  void expect_close() {
    if (!accept(Lexeme::Type::kClose)) expected("the end of the tag");
  }

  // Runs a parser one level deeper.
  template <typename Parser>
  auto nested(Parser parse) {
    if (++depth_ > kMaxNesting) reject(fmt::format("the template is nested more than {} deep", kMaxNesting));
    auto result = parse();
    --depth_;
    return result;
  }

  [[noreturn]] void reject(std::string_view cause) const { fail_at(source_, peek().line, cause); }

  [[noreturn]] void expected(std::string_view wanted) const {
    const std::string found = at(Lexeme::Type::kEnd) ? "the end of the template" : excerpt(peek().text);
    reject(fmt::format("expected {}, but found {}", wanted, found));
  }

 private:
  std::vector<Lexeme> lexemes_;
  std::string_view source_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace bistable::jinja
