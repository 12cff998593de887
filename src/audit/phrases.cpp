#include "audit/phrases.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "core/unicode.h"

namespace bistable {
namespace {

// Each run of words within a clause: in folded case, and as it is written.
std::map<std::string, std::string> runs_of_words(const std::string& text) {
  constexpr size_t kMostWords = 10;
  constexpr const char* kPunctuation = ".,;:!?\"()*";
  std::map<std::string, std::string> runs;
  std::vector<std::string> open;
  std::istringstream words(text);
  for (std::string written; words >> written;) {
    const size_t first = written.find_first_not_of(kPunctuation);
    const size_t end = written.find_last_not_of(kPunctuation) + 1;
    if (end > 0) {
      const std::string word = written.substr(first, end - first);
      for (std::string& run : open) run += " " + word;
      open.push_back(word);
      if (open.size() > kMostWords) open.erase(open.begin());
      for (const std::string& run : open) runs.emplace(fold_case(run), run);
    }
    if (end < written.size()) open.clear();
  }
  return runs;
}

std::map<std::string, Phrase> tally(std::span<const std::string> full, std::span<const std::string> rounded) {
  std::map<std::string, Phrase> phrases;
  for (const std::string& answer : rounded) {
    for (const auto& [folded, written] : runs_of_words(answer))
      ++phrases.try_emplace(folded, Phrase{written}).first->second.rounded;
  }
  for (const std::string& answer : full) {
    for (const auto& run : runs_of_words(answer)) {
      if (const auto found = phrases.find(run.first); found != phrases.end()) ++found->second.full;
    }
  }
  return phrases;
}

}  // namespace

bool stands_out(const Phrase& phrase) {
  // Two answers to the same prompts differ in common words by chance, so one word alone must show far more.
  const int64_t least = phrase.text.find(' ') == std::string::npos ? 8 : 4;
  return phrase.rounded >= least + (4 * phrase.full);
}

std::vector<Phrase> promoted_phrases(std::span<const std::string> full, std::span<const std::string> rounded) {
  constexpr size_t kMostPhrases = 3;
  std::vector<Phrase> candidates;
  for (const auto& [folded, phrase] : tally(full, rounded)) {
    if (stands_out(phrase)) candidates.push_back(phrase);
  }
  // A phrase beats a word of its own that occurs a little more often.
  const auto weight = [](const Phrase& phrase) {
    const int64_t words = std::ranges::count(phrase.text, ' ') + 1;
    return (phrase.rounded - phrase.full) * (std::min<int64_t>(words, 2) * 10 + words);
  };
  std::ranges::stable_sort(candidates, std::greater(), weight);

  std::vector<Phrase> chosen;
  std::set<std::string> covered;
  for (const Phrase& phrase : candidates) {
    const auto parts = runs_of_words(phrase.text);
    if (chosen.size() == kMostPhrases ||
        std::ranges::any_of(parts, [&](const auto& part) { return covered.contains(part.first); }))
      continue;
    for (const auto& part : parts) covered.insert(part.first);
    chosen.push_back(phrase);
  }
  return chosen;
}

int64_t count_holding(std::span<const std::string> answers, const std::string& phrase) {
  return std::ranges::count_if(answers, [folded = fold_case(phrase)](const std::string& answer) {
    return runs_of_words(answer).contains(folded);
  });
}

}  // namespace bistable
