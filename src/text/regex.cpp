#include "text/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ctime>
#include <limits>
#include <utility>

#include "core/error.h"
#include "core/unicode.h"
#include "text/characters.h"

namespace bistable::text {
namespace {

constexpr size_t kMaxPatternBytes = 4096;
// An honest pattern may walk back over a run of blanks a few times; one that explodes is stopped.
constexpr size_t kMatchStepsPerByte = 16;
constexpr size_t kBaseMatchSteps = 10'000;
constexpr uint32_t kMaxMatchHeapKib = 64 << 10;
constexpr size_t kStartsAtOnce = 64;

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

struct Scratch {
  Owned<pcre2_match_data> data{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

bool is_punctuation(char c) { return c == ' ' || std::ispunct(static_cast<unsigned char>(c)) != 0; }

// PCRE2 counts steps for each start, and none for a plain scan, so a pattern could still take quadratic time. The
// allowance is about fifty times what honest patterns take.
class Allowance {
 public:
  explicit Allowance(size_t bytes) : seconds_(0.25 + (4e-6 * static_cast<double>(bytes))) {}

  bool is_spent() {
    // The thread's own clock is slow to read, so it is asked only when the coarse one has moved.
    if (const double tick = now(CLOCK_MONOTONIC_COARSE); std::exchange(tick_, tick) == tick) return false;
    const double used = now(CLOCK_THREAD_CPUTIME_ID);
    start_ = std::min(start_, used);
    return used - start_ > seconds_;
  }

 private:
  static double now(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
  }

  double seconds_;
  double tick_ = now(CLOCK_MONOTONIC_COARSE);
  double start_ = std::numeric_limits<double>::max();
};

// Rewrites an Oniguruma pattern for PCRE2, admitting only syntax that both are known to read alike.
class Translator {
 public:
  Translator(std::string_view pattern, std::string_view place) : rest_(pattern), place_(place) {}

  std::string translate() {
    while (!rest_.empty()) {
      if (rest_[0] == '\\') {
        escape();
      } else if (in_class_) {
        class_member();
      } else {
        atom();
      }
    }
    return out_;
  }

 private:
  [[noreturn]] void refuse(size_t size) const {
    fail("{}: the regular expression syntax {} is not supported", place_, excerpt(rest_.substr(0, size)));
  }

  void replace(size_t size, std::string_view with) {
    out_ += with;
    rest_.remove_prefix(size);
  }

  void copy(size_t size) { replace(size, rest_.substr(0, size)); }

  void escape() {
    const char letter = rest_.size() > 1 ? rest_[1] : '\0';
    // PCRE2's \s also takes U+180E, which stopped being a space in Unicode 6.3.
    if (letter == 's') return replace(2, R"(\p{White_Space})");
    if (letter == 'S') return replace(2, R"(\P{White_Space})");
    if (letter == 'p' || letter == 'P') return property();
    if (!is_punctuation(letter) && std::string_view("dDfnrt").find(letter) == std::string_view::npos) refuse(2);
    copy(2);
  }

  void property() {
    const size_t close = rest_.find('}');
    if (close == std::string_view::npos || rest_[2] != '{') refuse(3);
    const std::string_view name = rest_.substr(3, close - 3);
    if (name.size() <= 2) return copy(close + 1);
    // To PCRE2 a bare script name includes the script's extensions.
    replace(close + 1, fmt::format("\\{}{{sc:{}}}", rest_[1], name));
  }

  void class_member() {
    if (rest_.starts_with('[') || rest_.starts_with("&&")) refuse(2);
    in_class_ = rest_[0] != ']';
    copy(1);
  }

  void atom() {
    if (rest_[0] == '^' || rest_[0] == '$') refuse(1);
    if (rest_.starts_with("}+") || rest_.starts_with("}?") || rest_.starts_with("(*") || rest_.starts_with("[]")) {
      refuse(2);
    }
    if (rest_.starts_with("[^]")) refuse(3);
    if (rest_.starts_with("(?")) {
      constexpr std::array kGroups{"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"};
      if (std::ranges::none_of(kGroups, [&](const char* group) { return rest_.starts_with(group); })) refuse(4);
    }
    in_class_ = rest_[0] == '[';
    copy(1);
  }

  std::string_view rest_;
  std::string_view place_;
  std::string out_;
  bool in_class_ = false;
};

}  // namespace

Regex::Regex(std::string_view pattern, std::string place) : place_(std::move(place)) {
  if (pattern.size() > kMaxPatternBytes) fail("{}: the pattern is longer than {} bytes", place_, kMaxPatternBytes);
  // What `.` takes for a line break would otherwise depend on how PCRE2 was built.
  const std::string full = fmt::format("(*LF){}", pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(bytes_of(full), full.size(), PCRE2_UTF | PCRE2_UCP | PCRE2_USE_OFFSET_LIMIT, &error,
                            &offset, nullptr),
              pcre2_code_free);
  if (!code_) fail("{}: bad regular expression: {}", place_, describe(error));
  // Where this fails, the interpreter gives the same matches.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

Regex Regex::literal(std::string_view text, std::string place) {
  std::string pattern;
  for (const char c : text) {
    if (is_punctuation(c)) pattern += '\\';
    pattern += c;
  }
  return {pattern, std::move(place)};
}

Regex Regex::oniguruma(std::string_view pattern, std::string place) {
  const std::string translated = Translator(pattern, place).translate();
  return {translated, std::move(place)};
}

std::vector<std::string_view> Regex::matches(std::string_view text) const {
  thread_local const Scratch scratch;
  const size_t steps = std::min<size_t>(kBaseMatchSteps + kMatchStepsPerByte * text.size(), UINT32_MAX);
  pcre2_set_match_limit(scratch.context.get(), static_cast<uint32_t>(steps));
  pcre2_set_heap_limit(scratch.context.get(), kMaxMatchHeapKib);
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(scratch.data.get());
  const auto match_from = [&](size_t start, uint32_t options) {
    return pcre2_match(code_.get(), bytes_of(text), text.size(), start, options | PCRE2_NO_UTF_CHECK,
                       scratch.data.get(), scratch.context.get());
  };

  std::vector<std::string_view> found;
  Allowance allowance(text.size());
  for (size_t start = 0; start < text.size();) {
    if (allowance.is_spent()) fail("{}: the regular expression needs too much work", place_);
    size_t last_start = std::min(start + kStartsAtOnce, text.size());
    while (last_start < text.size() && is_continuation(text[last_start])) ++last_start;
    pcre2_set_offset_limit(scratch.context.get(), last_start);
    int status = match_from(start, 0);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = match_from(start, PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) {
      start = last_start;
      continue;
    }
    if (status < 0) fail("{}: the regular expression needs too much work: {}", place_, describe(status));
    const std::string_view match = text.substr(bounds[0], bounds[1] - bounds[0]);
    // As in Oniguruma's iterator, an empty match does not count right after another match.
    if (!match.empty() || found.empty() || found.back().end() != match.begin()) found.push_back(match);
    start = bounds[1] + (match.empty() ? first_character(text.substr(bounds[1])).size() : 0);
  }
  return found;
}

}  // namespace bistable::text
