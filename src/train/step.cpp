#include "train/step.h"

#include <algorithm>

namespace bistable {
namespace {

constexpr int64_t kActivationBytes = int64_t{1} << 30;

// At most the rows that each pair adds to a packed batch, but for the preamble that all pairs share.
std::vector<int64_t> rows_of(std::span<const EncodedPair* const> pairs) {
  std::span<const Token> preamble = pairs[0]->front().tokens;
  for (const EncodedPair* pair : pairs) {
    const auto prompt = std::span(pair->front().tokens).first(pair->front().prompt_length);
    preamble = {preamble.begin(), std::ranges::mismatch(preamble, prompt).in1};
  }
  std::vector<int64_t> rows;
  for (const EncodedPair* pair : pairs) {
    rows.push_back(pair->front().prompt_length - std::ssize(preamble));
    for (const Sequence& sequence : *pair) rows.back() += sequence.scored_length();
  }
  return rows;
}

// Within a batch, the sides alternate in the objective's order.
std::vector<Batch> micro_batches(std::span<const EncodedPair* const> pairs, int64_t budget) {
  std::vector<Batch> batches;
  for (size_t i = 0; const size_t end : group_ends(rows_of(pairs), budget)) {
    std::vector<const Sequence*> sequences;
    for (; i < end; ++i) {
      for (const Sequence& sequence : *pairs[i]) sequences.push_back(&sequence);
    }
    batches.emplace_back(sequences);
  }
  return batches;
}

class Step {
 public:
  Step(Decoder& decoder, GradientSink& sink, std::span<const EncodedPair* const> pairs, bool average_over_tokens)
      : decoder_(decoder),
        sink_(sink),
        pairs_(std::ssize(pairs)),
        average_over_tokens_(average_over_tokens),
        means_(pairs[0]->size()),
        side_tokens_(pairs[0]->size()) {
    for (const EncodedPair* pair : pairs) {
      for (size_t side = 0; side < pair->size(); ++side) side_tokens_[side] += (*pair)[side].scored_length();
    }
  }

  [[nodiscard]] const std::vector<double>& means() const { return means_; }

  std::vector<float> forward(const Batch& batch, Keep keep) {
    return decoder_.head().losses(decoder_.forward(Pass(decoder_.weights(), batch.tree), keep), batch.rows,
                                  batch.targets, keep);
  }

  void add_to_means(const Batch& batch, const std::vector<float>& losses) {
    const std::vector<double> sums = batch.sum_by_sequence(losses);
    for (size_t i = 0; i < sums.size(); ++i) means_[side_of(i)] += sums[i] * share(batch, i);
  }

  void backward(const Batch& batch, const std::vector<double>& slopes) {
    std::vector<float> weights;
    for (size_t i = 0; i < batch.scored_lengths.size(); ++i) {
      weights.insert(weights.end(), batch.scored_lengths[i], static_cast<float>(slopes[side_of(i)] * share(batch, i)));
    }
    decoder_.backward(Pass(decoder_.weights(), batch.tree), weights, sink_);
  }

 private:
  [[nodiscard]] size_t side_of(size_t sequence) const { return sequence % means_.size(); }

  // The weight of one of a sequence's tokens in its side's mean.
  [[nodiscard]] double share(const Batch& batch, size_t sequence) const {
    return 1.0 / static_cast<double>(average_over_tokens_ ? side_tokens_[side_of(sequence)]
                                                          : pairs_ * batch.scored_lengths[sequence]);
  }

  Decoder& decoder_;
  GradientSink& sink_;
  int64_t pairs_;
  bool average_over_tokens_;
  std::vector<double> means_;
  std::vector<int64_t> side_tokens_;
};

}  // namespace

StepLoss accumulate_gradient(Decoder& decoder, GradientSink& sink, const Objective& objective,
                             std::span<const EncodedPair* const> pairs, const StepOptions& options) {
  const WeightSource& weights = decoder.weights();
  const int64_t fitting = kActivationBytes / (weights.architecture().layers * LayerRecord::bytes_per_token(weights));
  const std::vector<Batch> batches =
      micro_batches(pairs, options.micro_batch_tokens > 0 ? options.micro_batch_tokens : fitting);
  Step step(decoder, sink, pairs, options.average_over_tokens);

  // The slopes depend on the whole step's means, so later batches are looked at first. The first batch, which is
  // full, goes forward only once.
  const bool looks_ahead = !objective.is_linear();
  for (size_t i = 1; looks_ahead && i < batches.size(); ++i) {
    step.add_to_means(batches[i], step.forward(batches[i], Keep::kNothing));
  }
  int64_t computed_tokens = 0;
  for (size_t i = 0; i < batches.size(); ++i) {
    const std::vector<float> losses = step.forward(batches[i], Keep::kForBackward);
    if (i == 0 || !looks_ahead) step.add_to_means(batches[i], losses);
    step.backward(batches[i], objective.at(step.means()).slopes);
    computed_tokens += batches[i].tree.rows();
  }
  return {objective.at(step.means()), step.means(), computed_tokens};
}

}  // namespace bistable
