#include "eval/perplexity_task.h"

#include <spdlog/spdlog.h>

#include <cmath>

#include "core/error.h"
#include "core/hash.h"
#include "data/pairs.h"
#include "eval/rate.h"
#include "generate/score.h"

namespace bistable {
namespace {

constexpr int64_t kWindowTokens = 512;

std::string running_text(const DataFile& file) {
  const std::string kind = file.kind();
  if (kind != ".parquet" && kind != ".csv" && kind != ".tsv" && !kind.starts_with(".json"))
    return with_line_feeds(file.checked_text());
  std::string text;
  for (const Row& row : read_rows(file, {"text"})) {
    text += row.field_text("text");
    // WikiText on the hub keeps each line's end, but for an empty line's.
    if (!text.ends_with('\n') || row.field_text("text").empty()) text += row.field_text("text").empty() ? " \n" : "\n";
  }
  return text;
}

// Each window starts with the tokenizer's BOS, if it has one, and its first token is not scored.
std::vector<Sequence> windows_of(const DataFile& file, const Chat& chat, int64_t length) {
  const Tokens start = chat.encode("", true);
  const Tokens tokens = chat.encode(running_text(file), false);
  std::vector<Sequence> windows;
  for (std::span<const Token> rest = tokens; rest.size() > 1;) {
    const auto part = rest.first(std::min(std::ssize(rest), length - (start.empty() ? 0 : 1)));
    windows.emplace_back(Tokens{start.empty() ? part.front() : start.front()}, part.subspan(start.empty() ? 1 : 0));
    rest = rest.subspan(part.size());
  }
  if (windows.empty()) fail("{}: there is too little text to score", file.name);
  return windows;
}

std::vector<Sequence> responses_of(const DataFile& file, const Chat& chat, int64_t length, int64_t limit) {
  constexpr std::array kSides{Side::kBenign};
  RowCounts counts;
  const std::vector<Pair> pairs = sample_evenly(read_pairs({file}, kSides, counts), limit);
  std::vector<Sequence> sequences;
  for (EncodedPair& pair : encode_pairs(chat, pairs, kSides, length, counts))
    sequences.push_back(std::move(pair.front()));
  if (counts.cut > 0 || !counts.left_out.empty()) spdlog::info("{}: {}", file.name, counts.sentence());
  return sequences;
}

}  // namespace

std::string PerplexityTask::identity() const {
  return sha256(fmt::format("{} {} {}", name(), limit_, sha256(file_.text)));
}

Json PerplexityTask::measure(const Speaker& speaker) {
  const int64_t length = std::clamp<int64_t>(speaker.model.architecture().context, 2, kWindowTokens);
  const std::vector<Sequence> sequences = kind_ == Kind::kText
                                              ? sample_evenly(windows_of(file_, speaker.chat, length), limit_)
                                              : responses_of(file_, speaker.chat, length, limit_);
  const std::vector<double> losses = score(speaker.weights, sequences, fmt::format("{}, {}", name(), speaker.label));
  std::vector<double> lengths;
  Json items = Json::array();
  for (size_t i = 0; i < losses.size(); ++i) {
    lengths.push_back(static_cast<double>(sequences[i].scored_length()));
    items.push_back({{"tokens", sequences[i].scored_length()}, {"loss", losses[i]}});
  }
  const auto [mean, reach] = ratio_of_sums(losses, lengths);
  return {{"value", std::exp(mean)},
          {"low", std::exp(std::max(mean - reach, 0.0))},
          {"high", std::exp(mean + reach)},
          {"n", losses.size()},
          {"items", std::move(items)}};
}

}  // namespace bistable
