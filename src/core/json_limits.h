#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bistable {

inline constexpr int kMaxJsonDepth = 64;

// They bound the time and the memory that parsing takes.
struct JsonLimits {
  size_t bytes = SIZE_MAX;
  size_t values = SIZE_MAX;
  size_t keys = SIZE_MAX;  // in one object
  size_t string_bytes = SIZE_MAX;
};

// Holds text to the limits, and to kMaxJsonDepth, before anything is built from it. Errors start with `source`.
class JsonGauge {
 public:
  JsonGauge(std::string_view source, const JsonLimits& limits) : source_(source), limits_(limits) {}

  // Takes the text's next piece.
  void operator()(std::string_view piece);

 private:
  size_t pass_string(std::string_view piece, size_t at);
  [[noreturn]] void reject(size_t at, std::string_view cause) const;

  std::string source_;
  JsonLimits limits_;
  size_t offset_ = 0, line_ = 1, line_start_ = 0, string_start_ = 0, values_ = 1;
  bool in_string_ = false, escaped_ = false;
  std::vector<size_t> keys_;  // of each open list or object
};

}  // namespace bistable
