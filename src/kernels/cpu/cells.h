#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace bistable::cpu {

// The cells of the BF16 values that a group can hold. Its greatest magnitude, and any below `least`, stay as they are.
struct Cells {
  Cells() = default;
  // `values` are the bits of all that lie from `least` to the greatest in magnitude, in rising order. `starts` marks
  // those that begin a cell.
  Cells(std::span<const uint16_t> values, std::span<const uint8_t> starts);

  [[nodiscard]] bool empty() const { return words.empty(); }

  void narrow(std::span<const uint16_t> weights, uint16_t* lower, uint16_t* upper) const;

  int32_t least = 0, greatest = 0;
  // A cell's lower edge is in a word's high half, and its upper edge in the low. A few cells stand once each, as
  // integers that rise with them. Of many, each value has its own, in the order of `values`.
  std::vector<int32_t> words;
  bool by_value = false;
};

}  // namespace bistable::cpu
