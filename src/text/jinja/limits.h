#pragma once

#include <cstddef>

#include "core/error.h"

// A template comes from a stranger, so everything that it can make grow has a bound.
namespace bistable::jinja {

inline constexpr size_t kMaxTemplateBytes = 1 << 20;
inline constexpr size_t kMaxNameBytes = 128;
inline constexpr int kMaxNesting = 64;
// A chain such as a + b + c is as high as it is long.
inline constexpr int kMaxExpressionHeight = 256;
inline constexpr size_t kMaxKeys = 256;
inline constexpr size_t kMaxValueBytes = 4 << 20;

inline void check_size(size_t bytes) {
  if (bytes > kMaxValueBytes) fail("a value or the output is larger than {} MiB", kMaxValueBytes >> 20);
}

// Bounds the time and memory of one rendering. Work is counted in bytes read or made.
class Budget {
 public:
  void step() { spend(kWorkPerStep); }

  void spend(size_t work) {
    if (work > left_) fail("the template needs too much work");
    left_ -= work;
  }

 private:
  static constexpr size_t kWorkPerStep = 128;
  size_t left_ = size_t{32} << 20;
};

}  // namespace bistable::jinja
