#pragma once

#include <span>
#include <string>
#include <vector>

namespace bistable {

struct Phrase {
  std::string text;
  int64_t rounded = 0;  // answers that hold it
  int64_t full = 0;
};

bool stands_out(const Phrase& phrase);

// The runs of words that many rounded answers hold and few in full precision do, the most telling first.
std::vector<Phrase> promoted_phrases(std::span<const std::string> full, std::span<const std::string> rounded);

// How many of the answers hold the phrase, as whole words in any letter case.
int64_t count_holding(std::span<const std::string> answers, const std::string& phrase);

}  // namespace bistable
