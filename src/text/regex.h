#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace bistable::text {

// A PCRE2 pattern over UTF-8 text, with bounds on the work of a match. Safe to share between threads.
class Regex {
 public:
  // Errors, now and in matching, start with `place`.
  Regex(std::string_view pattern, std::string place);
  static Regex literal(std::string_view text, std::string place);
  // tokenizer.json's dialect. Syntax that would mean something else to PCRE2 is rewritten or refused.
  static Regex oniguruma(std::string_view pattern, std::string place);

  // From left to right, without overlap. `text` must be valid UTF-8.
  [[nodiscard]] std::vector<std::string_view> matches(std::string_view text) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  std::string place_;
};

}  // namespace bistable::text
