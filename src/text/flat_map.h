#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <random>
#include <utility>
#include <vector>

namespace bistable::text {

// A hash map in two arrays. With std::unordered_map, allocating and chasing nodes took half of a tokenizer's loading.
template <typename Key, typename Mapped, typename KeyView = Key>
class FlatMap {
 public:
  // In order of insertion.
  [[nodiscard]] const std::vector<std::pair<Key, Mapped>>& entries() const { return entries_; }

  [[nodiscard]] const Mapped* find(KeyView key) const {
    const int32_t entry = slots_[slot_of(key)];
    return entry == kEmpty ? nullptr : &entries_[entry].second;
  }

  Mapped& operator[](KeyView key) {
    if (entries_.size() * 2 >= slots_.size()) reserve(entries_.size() * 2);
    int32_t& entry = slots_[slot_of(key)];
    if (entry == kEmpty) {
      entry = static_cast<int32_t>(entries_.size());
      entries_.emplace_back(key, Mapped{});
    }
    return entries_[entry].second;
  }

  void reserve(size_t count) {
    entries_.reserve(count);
    slots_.assign(std::max(slots_.size(), std::bit_ceil(count * 2)), kEmpty);
    for (int32_t entry = 0; entry < std::ssize(entries_); ++entry) slots_[slot_of(entries_[entry].first)] = entry;
  }

 private:
  static constexpr int32_t kEmpty = -1;

  // Drawn at random, so that a file cannot choose keys that crowd into one run of slots.
  static uint64_t draw_multiplier() {
    std::random_device entropy;
    return std::uniform_int_distribution<uint64_t>()(entropy) | 1;
  }

  [[nodiscard]] size_t slot_of(KeyView key) const {
    const uint64_t mask = slots_.size() - 1;
    const uint64_t spread = std::hash<KeyView>()(key) * multiplier_;
    size_t slot = ((spread ^ spread >> 32) * multiplier_) >> std::countl_zero(mask);
    while (slots_[slot] != kEmpty && entries_[slots_[slot]].first != key) slot = (slot + 1) & mask;
    return slot;
  }

  std::vector<std::pair<Key, Mapped>> entries_;
  std::vector<int32_t> slots_ = std::vector<int32_t>(16, kEmpty);  // at most half full
  uint64_t multiplier_ = draw_multiplier();
};

}  // namespace bistable::text
