#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/unicode.h"
#include "text/characters.h"
#include "text/jinja/limits.h"
#include "text/jinja/strings.h"

namespace bistable::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_part(char32_t c) { return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }
bool is_one_of(char c, std::string_view set) { return set.find(c) != kNowhere; }

// Jinja reads every line ending as "\n", and drops the template's last.
std::string normalize_newlines(std::string_view code) {
  std::string out;
  for (size_t at = 0; at < code.size(); ++at) {
    if (code.substr(at, 2) != "\r\n") out += code[at] == '\r' ? '\n' : code[at];
  }
  if (out.ends_with('\n')) out.pop_back();
  return out;
}

class Lexer {
 public:
  Lexer(std::string_view code, std::string_view source) : rest_(code), source_(source) {}

  std::vector<Lexeme> run() {
    while (!rest_.empty()) {
      plain_text();
      if (accept("{#")) {
        comment();
      } else if (accept("{%")) {
        tag(Lexeme::Type::kTagOpen, "%}");
      } else if (accept("{{")) {
        tag(Lexeme::Type::kPrintOpen, "}}");
      }
    }
    emit(Lexeme::Type::kEnd, "");
    return std::move(lexemes_);
  }

 private:
  [[noreturn]] void reject(std::string_view cause) const { fail_at(source_, line_, cause); }
  [[nodiscard]] char peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  void emit(Lexeme::Type type, std::string_view text) { lexemes_.push_back({type, std::string(text), line_}); }

  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    if (!taken.empty()) at_line_start_ = taken.ends_with('\n');
    return taken;
  }

  std::string_view take_while(bool (*holds)(char32_t)) {
    return take(rest_.size() - text::drop_leading(rest_, holds).size());
  }

  bool accept(std::string_view expected) { return rest_.starts_with(expected) && !take(expected.size()).empty(); }

  void plain_text() {
    size_t size = rest_.find('{');
    while (size != kNowhere && !is_one_of(peek(size + 1), "{%#")) size = rest_.find('{', size + 1);
    const bool starts_line = at_line_start_;
    std::string_view plain = take(size);
    if (peek(2) == '-') {
      plain = rstrip(plain);
    } else if (!rest_.empty() && peek(1) != '{' && peek(2) != '+') {
      const size_t last_line = plain.rfind('\n') + 1;
      if ((last_line > 0 || starts_line) && lstrip(plain.substr(last_line)).empty()) plain = plain.substr(0, last_line);
    }
    if (!plain.empty()) emit(Lexeme::Type::kText, plain);
  }

  void skip_opening_sign() {
    if (is_one_of(peek(), "+-")) take(1);
  }

  bool accept_closing(std::string_view closing) {
    const bool block = closing != "}}";
    const char sign = is_one_of(peek(), block ? "+-" : "-") ? peek() : '\0';
    const size_t sign_size = sign == '\0' ? 0 : 1;
    if (rest_.substr(sign_size, closing.size()) != closing) return false;
    take(sign_size + closing.size());
    if (sign == '-') take_while(is_python_space);
    if (sign == '\0' && block) accept("\n");
    return true;
  }

  void comment() {
    skip_opening_sign();
    if (rest_.find("#}") == kNowhere) reject("a comment is never closed");
    while (!accept_closing("#}")) take(1);
  }

  void tag(Lexeme::Type opening, std::string_view closing) {
    skip_opening_sign();
    emit(opening, "");
    open_braces_ = 0;
    for (take_while(is_python_space); open_braces_ > 0 || !accept_closing(closing); take_while(is_python_space)) {
      if (rest_.empty()) reject(fmt::format("expected '{}' before the end of the template", closing));
      lexeme();
    }
    emit(Lexeme::Type::kClose, closing);
  }

  void lexeme() {
    if (is_one_of(peek(), "'\"")) return string();
    if (!is_name_part(text::code_point(rest_))) return symbol();
    const Lexeme::Type type = is_digit(peek()) ? Lexeme::Type::kNumber : Lexeme::Type::kName;
    std::string word(take_while(is_name_part));
    if (word.size() > kMaxNameBytes) reject(fmt::format("a name is longer than {} bytes", kMaxNameBytes));
    const bool fraction =
        type == Lexeme::Type::kNumber && peek() == '.' && is_digit(peek(1)) && lexemes_.back().text != ".";
    if (fraction && accept(".")) word.append(".").append(take_while(is_name_part));
    emit(type, word);
  }

  void symbol() {
    for (const char* pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (accept(pair)) return emit(Lexeme::Type::kSymbol, pair);
    }
    if (!is_one_of(peek(), "+-*/%~[](){}<>=.:|,")) reject("unexpected " + excerpt(text::first_character(rest_)));
    if (peek() == '{') ++open_braces_;
    if (peek() == '}') --open_braces_;
    emit(Lexeme::Type::kSymbol, take(1));
  }

  void string() {
    const std::string_view mark = take(1);
    if (rest_.find(mark) == kNowhere) reject("a string is never closed");
    std::string value;
    while (!accept(mark)) {
      if (rest_.empty()) reject("a string is never closed");
      value += accept("\\") ? escape() : std::string(take(1));
    }
    emit(Lexeme::Type::kString, value);
  }

  std::string escape() {
    constexpr std::string_view kLetters = "abfnrtv\\'\"";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
    if (const size_t which = kLetters.find(peek()); which != kNowhere) {
      take(1);
      return {kMeanings[which]};
    }
    if (accept("\n")) return {};
    if (accept("x")) return numbered_character(2, 16);
    if (accept("u")) return numbered_character(4, 16);
    if (accept("U")) return numbered_character(8, 16);
    size_t octal_digits = 0;
    while (octal_digits < 3 && is_one_of(peek(octal_digits), "01234567")) ++octal_digits;
    if (octal_digits > 0) return numbered_character(octal_digits, 8);
    if (peek() == 'N' || text::code_point(rest_) > 0x7F) {
      reject(fmt::format("a backslash before {} is not supported", excerpt(text::first_character(rest_))));
    }
    return "\\";
  }

  std::string numbered_character(size_t size, int base) {
    const std::string_view digits = take(size);
    uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr;
    if (std::cmp_not_equal(end - digits.data(), size) || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) {
      reject(fmt::format("the escape {} names no character", excerpt(digits)));
    }
    return text::to_utf8(code);
  }

  std::string_view rest_;
  std::string_view source_;
  std::vector<Lexeme> lexemes_;
  int line_ = 1;
  int open_braces_ = 0;
  bool at_line_start_ = true;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view code, std::string_view source) {
  if (code.size() > kMaxTemplateBytes) fail("{}: the template is larger than {} bytes", source, kMaxTemplateBytes);
  if (!is_utf8(code)) fail("{}: the template is not UTF-8", source);
  return Lexer(normalize_newlines(code), source).run();
}

void fail_at(std::string_view source, int line, std::string_view cause) {
  fail("{}: line {}: {}", source, line, cause);
}

}  // namespace bistable::jinja
