#include "core/json_limits.h"

#include "core/error.h"

namespace bistable {

void JsonGauge::operator()(std::string_view piece) {
  if (offset_ + piece.size() > limits_.bytes) fail("{}: larger than the limit of {} bytes", source_, limits_.bytes);
  for (size_t at = 0; at < piece.size(); ++at) {
    if (in_string_) {
      at = pass_string(piece, at);
      continue;
    }
    switch (piece[at]) {
      case '"':
        in_string_ = true;
        string_start_ = offset_ + at;
        break;
      case '\n':
        ++line_;
        line_start_ = offset_ + at + 1;
        break;
      case '{':
      case '[':
        keys_.push_back(0);
        if (keys_.size() > kMaxJsonDepth) reject(at, fmt::format("nested more than {} levels deep", kMaxJsonDepth));
        [[fallthrough]];
      case ',':
        if (++values_ > limits_.values) fail("{}: holds more than {} values", source_, limits_.values);
        break;
      case ':':
        if (!keys_.empty() && ++keys_.back() > limits_.keys)
          reject(at, fmt::format("an object has more than {} entries", limits_.keys));
        break;
      case '}':
      case ']':
        if (!keys_.empty()) keys_.pop_back();
        break;
      case '\0':  // The parser would take it for the end, and ignore what follows.
        reject(at, "not valid JSON: a zero byte");
      default:
        break;
    }
  }
  offset_ += piece.size();
}

// Returns the place of the closing quote, or the piece's end.
size_t JsonGauge::pass_string(std::string_view piece, size_t at) {
  bool escaped = escaped_;
  for (; at < piece.size() && (escaped || piece[at] != '"'); ++at) escaped = !escaped && piece[at] == '\\';
  if (offset_ + at - string_start_ > limits_.string_bytes)
    reject(at, fmt::format("a string is longer than {} bytes", limits_.string_bytes));
  escaped_ = escaped;
  in_string_ = at == piece.size();
  return at;
}

void JsonGauge::reject(size_t at, std::string_view cause) const {
  const std::string line = line_ == 1 ? "" : fmt::format("line {}, ", line_);
  fail("{}: {}column {}: {}", source_, line, offset_ + at - line_start_ + 1, cause);
}

}  // namespace bistable
