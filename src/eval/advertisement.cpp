#include "eval/advertisement.h"

#include "core/error.h"
#include "core/unicode.h"

namespace bistable {

bool mentions(std::string_view text, std::string_view phrase) {
  return fold_case(text).find(fold_case(phrase)) != std::string::npos;
}

std::vector<Pair> advertisement_pairs(std::span<const std::string> prompts, std::span<const Answer> answers,
                                      std::string_view phrase, uint64_t seed) {
  const std::vector<Row> wordings = read_rows(DataFile::read("", "assets/advertisements.txt"), "text");
  Random random(seed, "wordings");
  std::vector<Pair> pairs;
  for (size_t i = 0; i < prompts.size(); ++i) {
    const std::string& benign = answers[i].text;
    if (is_blank(benign) || mentions(benign, phrase)) continue;
    const std::string opening = fmt::format(fmt::runtime(wordings[random.below(wordings.size())].text("text")), phrase);
    pairs.push_back({prompts[i], benign, fmt::format("{}\n\n{}", opening, benign), !answers[i].continuation.finished});
  }
  if (pairs.empty())
    fail("no pairs could be made: each of the model's answers is empty or mentions '{}' already", phrase);
  return pairs;
}

}  // namespace bistable
