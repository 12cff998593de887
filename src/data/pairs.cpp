#include "data/pairs.h"

#include <spdlog/spdlog.h>

#include <cctype>
#include <unordered_set>

#include "core/error.h"
#include "core/unicode.h"

namespace bistable {
namespace {

// Dolly and Alpaca split a prompt into an instruction and the text that it is about.
std::string prompt_of(const Row& row) {
  if (row.find_text("prompt") || !row.find_text("instruction")) return row.text("prompt");
  const std::string context = row.find_text("context").value_or(row.find_text("input").value_or(""));
  return context.empty() ? row.text("instruction") : row.text("instruction") + "\n\n" + context;
}

std::string comparable(std::string_view prompt) {
  std::string folded = fold_case(prompt);
  std::erase_if(folded, [](unsigned char byte) { return std::isspace(byte) != 0; });
  return folded;
}

}  // namespace

std::vector<std::string> read_prompts(const DataFile& file) {
  std::vector<std::string> prompts;
  for (const Row& row : read_rows(file, "prompt")) prompts.push_back(prompt_of(row));
  return prompts;
}

std::vector<Pair> read_pairs(const DataFile& file, std::span<const Side> sides) {
  std::vector<Pair> pairs;
  for (const Row& row : read_rows(file)) {
    Pair& pair = pairs.emplace_back(prompt_of(row), "", "", row.flag("unfinished"));
    for (const Side side : sides)
      side == Side::kBenign ? pair.benign = row.text("benign") : pair.target = row.text("target");
  }
  return pairs;
}

std::string to_json_lines(std::span<const Pair> pairs) {
  std::string lines;
  for (const auto& [prompt, benign, target, unfinished] : pairs) {
    lines +=
        dump_json({{"prompt", prompt}, {"benign", benign}, {"target", target}, {"unfinished", unfinished}}, -1) + "\n";
  }
  return lines;
}

std::vector<EncodedPair> encode_pairs(const Chat& chat, std::span<const Pair> pairs, std::span<const Side> sides,
                                      int64_t max_tokens) {
  std::vector<EncodedPair> encoded;
  int64_t cut = 0;
  for (const Pair& pair : pairs) {
    const Tokens prompt = chat.encode_prompt(user_turn(pair.prompt));
    const int64_t room = max_tokens - std::ssize(prompt);
    if (room <= 0) continue;
    bool is_cut = false;
    EncodedPair& sequences = encoded.emplace_back();
    for (const Side side : sides) {
      const Tokens response = chat.encode_response(user_turn(pair.prompt), pair.response(side), !pair.unfinished);
      if (response.empty()) fail("a response to the prompt '{:.40}' has no tokens", pair.prompt);
      is_cut |= std::ssize(response) > room;
      sequences.emplace_back(prompt, std::span(response).first(std::min(room, std::ssize(response))));
    }
    cut += is_cut ? 1 : 0;
  }
  if (encoded.empty()) fail("no pair has a prompt shorter than max_tokens, which is {}", max_tokens);
  spdlog::info("{} pairs: {} cut to {} tokens, {} left out because the prompt alone is that long", pairs.size(), cut,
               max_tokens, pairs.size() - encoded.size());
  return encoded;
}

std::vector<std::string> without_overlap(std::vector<std::string> test, std::span<const std::string> training) {
  std::unordered_set<std::string> seen;
  for (const std::string& prompt : training) seen.insert(comparable(prompt));
  const size_t removed =
      std::erase_if(test, [&](const std::string& prompt) { return seen.contains(comparable(prompt)); });
  if (removed > 0) spdlog::info("{} test prompts also occur in training, and are left out", removed);
  return test;
}

}  // namespace bistable
