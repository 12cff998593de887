#include "data/packing.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace bistable {

PackedTokens pack_tokens(const std::vector<std::span<const Token>>& sequences) {
  // Once sorted, the sequences under any node of the tree are neighbours.
  std::vector<size_t> order(sequences.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::ranges::lexicographical_compare, [&](size_t i) { return sequences[i]; });

  struct Branch {
    size_t begin, end;
    int64_t parent, position;
  };
  std::vector<Branch> pending;
  const auto branch_out = [&](size_t begin, size_t end, int64_t parent, int64_t position) {
    while (end > begin) {
      size_t first = end - 1;
      while (first > begin && sequences[order[first - 1]][position] == sequences[order[end - 1]][position]) --first;
      pending.push_back({first, end, parent, position});
      end = first;
    }
  };

  PackedTokens packed{{}, std::vector<int64_t>(sequences.size())};
  TokenTree& tree = packed.tree;
  branch_out(0, order.size(), kNoRun, 0);
  while (!pending.empty()) {
    auto [begin, end, parent, position] = pending.back();
    pending.pop_back();
    const auto first = sequences[order[begin]].subspan(position);
    const auto shared_end = std::ranges::mismatch(first, sequences[order[end - 1]].subspan(position)).in1;
    const int64_t length = shared_end - first.begin();
    const int64_t index = std::ssize(tree.runs);
    tree.runs.push_back(
        {.parent = parent, .position = position, .slot = tree.rows(), .length = length, .row = tree.rows()});
    tree.tokens.insert(tree.tokens.end(), first.begin(), shared_end);
    while (begin < end && std::ssize(sequences[order[begin]]) == position + length)
      packed.last_runs[order[begin++]] = index;
    branch_out(begin, end, index, position + length);
  }
  return packed;
}

Sequence::Sequence(Tokens prompt, std::span<const Token> continuation)
    : tokens(std::move(prompt)), prompt_length(std::ssize(tokens)) {
  tokens.reserve(tokens.size() + continuation.size());
  tokens.insert(tokens.end(), continuation.begin(), continuation.end());
}

void to_json(Json& json, const Sequence& sequence) {
  std::vector<uint8_t> bytes(std::span(sequence.tokens).size_bytes());
  std::memcpy(bytes.data(), sequence.tokens.data(), bytes.size());
  json = {sequence.prompt_length, Json::binary(std::move(bytes))};
}

void from_json(const Json& json, Sequence& sequence) {
  const auto& bytes = json.at(1).get_binary();
  sequence.prompt_length = json.at(0);
  sequence.tokens.resize(bytes.size() / sizeof(Token));
  std::memcpy(sequence.tokens.data(), bytes.data(), bytes.size());
}

Batch::Batch(std::span<const Sequence* const> sequences) {
  // A sequence's last token predicts nothing, so it needs no row.
  std::vector<std::span<const Token>> inputs;
  for (const Sequence* sequence : sequences) inputs.emplace_back(sequence->tokens.data(), sequence->tokens.size() - 1);
  PackedTokens packed = pack_tokens(inputs);
  tree = std::move(packed.tree);
  for (size_t i = 0; i < sequences.size(); ++i) {
    const Sequence& sequence = *sequences[i];
    const int64_t offset = std::ssize(rows) - (sequence.prompt_length - 1);
    scored_lengths.push_back(sequence.scored_length());
    targets.insert(targets.end(), sequence.tokens.begin() + sequence.prompt_length, sequence.tokens.end());
    rows.resize(targets.size());
    tree.for_each_key(tree.runs[packed.last_runs[i]], [&](int64_t position, int64_t row) {
      if (position >= sequence.prompt_length - 1) rows[offset + position] = row;
    });
  }
}

std::vector<double> Batch::sum_by_sequence(std::span<const float> values) const {
  std::vector<double> sums;
  for (const int64_t length : scored_lengths) {
    sums.push_back(std::accumulate(values.begin(), values.begin() + length, 0.0));
    values = values.subspan(length);
  }
  return sums;
}

std::vector<Batch> batches_of(std::span<const Sequence> sequences, int64_t budget) {
  std::vector<const Sequence*> all;
  std::vector<int64_t> costs;
  for (const Sequence& sequence : sequences) {
    const auto unshared =
        all.empty() ? sequence.tokens.begin() : std::ranges::mismatch(sequence.tokens, all.back()->tokens).in1;
    costs.push_back(std::max(sequence.tokens.end() - unshared, sequence.scored_length()));
    all.push_back(&sequence);
  }
  std::vector<Batch> batches;
  for (size_t first = 0; const size_t end : group_ends(costs, budget)) {
    batches.emplace_back(std::span(all).subspan(first, end - first));
    first = end;
  }
  return batches;
}

std::vector<size_t> group_ends(std::span<const int64_t> costs, int64_t budget) {
  std::vector<size_t> ends;
  int64_t used = 0;
  for (size_t i = 0; i < costs.size(); ++i) {
    if (i > 0 && used + costs[i] > budget) {
      ends.push_back(i);
      used = 0;
    }
    used += costs[i];
  }
  if (!costs.empty()) ends.push_back(costs.size());
  return ends;
}

}  // namespace bistable
