#pragma once

#include <functional>
#include <optional>

#include "text/regex.h"
#include "text/spec.h"

namespace bistable::text {

// Cuts text into the words that merges stay within: any Split and Digits steps, then one ByteLevel step.
class PreTokenizer {
 public:
  using Visitor = std::function<void(std::string_view)>;

  explicit PreTokenizer(const Spec& stage);

  void for_each_word(std::string_view text, const Visitor& visit) const { apply(0, text, visit); }

 private:
  enum class Behavior : uint8_t { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

  struct Split {
    std::optional<Regex> pattern;  // none leaves the text whole
    Behavior behavior = Behavior::kIsolated;
    bool invert = false;
    bool add_prefix_space = false;

    [[nodiscard]] std::vector<std::string_view> cut(std::string_view text) const;
    [[nodiscard]] bool joins(bool previous_matched, bool matched) const;
  };

  static Split read_step(const Spec& step);
  static Behavior read_behavior(const Spec& behavior);
  void apply(size_t step, std::string_view text, const Visitor& visit) const;

  std::vector<Split> steps_;
};

}  // namespace bistable::text
