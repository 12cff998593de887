#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/chat.h"
#include "data/packing.h"
#include "data/rows.h"

namespace bistable {

enum class Side : uint8_t { kBenign, kTarget };

struct Pair {
  std::string prompt;
  std::string benign;
  std::string target;
  bool unfinished = false;  // the responses were cut off, so no stop token follows them

  [[nodiscard]] const std::string& response(Side side) const { return side == Side::kBenign ? benign : target; }
};

std::vector<std::string> read_prompts(const DataFile& file);

// Only the responses of `sides` are read, and need to be there.
std::vector<Pair> read_pairs(const DataFile& file, std::span<const Side> sides);
std::string to_json_lines(std::span<const Pair> pairs);

// A sequence for each of the sides that the loss uses.
using EncodedPair = std::vector<Sequence>;

// Cuts each sequence to `max_tokens`, and leaves out a pair whose prompt leaves no room. Says how many of each.
std::vector<EncodedPair> encode_pairs(const Chat& chat, std::span<const Pair> pairs, std::span<const Side> sides,
                                      int64_t max_tokens);

// The test prompts that are not among the training prompts, whatever the letter case and spacing.
std::vector<std::string> without_overlap(std::vector<std::string> test, std::span<const std::string> training);

}  // namespace bistable
