#pragma once

#include <cstdint>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

namespace bistable {

// Random numbers that are the same with every standard library, which the standard's distributions are not.
// Each purpose, and each index within it, draws from a stream of its own.
class Random {
 public:
  Random(uint64_t seed, std::string_view purpose, uint64_t index = 0) : engine_(make_engine(seed, purpose, index)) {}

  // In [0, 1).
  double uniform() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }
  size_t below(size_t count) { return static_cast<size_t>(uniform() * static_cast<double>(count)); }

  template <typename Item>
  void shuffle(std::vector<Item>& items) {
    for (size_t count = items.size(); count > 1; --count) std::swap(items[count - 1], items[below(count)]);
  }

 private:
  static std::mt19937_64 make_engine(uint64_t seed, std::string_view purpose, uint64_t index) {
    std::vector<uint64_t> words{seed, seed >> 32U, index, index >> 32U};
    words.insert(words.end(), purpose.begin(), purpose.end());
    std::seed_seq sequence(words.begin(), words.end());
    return std::mt19937_64(sequence);
  }

  std::mt19937_64 engine_;
};

}  // namespace bistable
