#include "train/step.h"

#include <ATen/ops/zeros.h>

#include <algorithm>

#include "kernels/device.h"
#include "ranks/ranks.h"
#include "train/passes.h"

namespace bistable {
namespace {

// Trades the tokens in a pass against the layers that its backward pass computes again.
class Fitting {
 public:
  Fitting(const WeightSource& weights, const StepOptions& options, int64_t budget)
      : weights_(weights),
        budget_(budget),
        fewest_(options.recompute == "always" ? weights.architecture().layers - 1 : 0),
        most_(options.recompute == "never" ? 0 : weights.architecture().layers - 1),
        given_tokens_(options.micro_batch_tokens) {}

  [[nodiscard]] std::vector<PassPlan> passes(std::span<const EncodedPair* const> pairs, bool looks_ahead) const {
    const int64_t count = ranks::place().count;
    if (given_tokens_ > 0) return plan_passes(pairs, count, given_tokens_);
    // Recomputing costs less than looking ahead, and gathers the weights less often.
    std::vector<PassPlan> packed =
        looks_ahead ? plan_passes(pairs, count, tokens_with(most_)) : std::vector<PassPlan>();
    return packed.size() == 1 ? packed : plan_passes(pairs, count, tokens_with(fewest_));
  }

  [[nodiscard]] int64_t recomputed_for(int64_t tokens) const {
    int64_t layers = fewest_;
    while (layers < most_ && tokens_with(layers) < tokens) ++layers;
    return layers;
  }

 private:
  [[nodiscard]] int64_t tokens_with(int64_t recomputed) const {
    return budget_ / Decoder::bytes_per_token(weights_.architecture(), weights_.options(), recomputed);
  }

  const WeightSource& weights_;
  int64_t budget_, fewest_, most_, given_tokens_;
};

struct MicroBatch {
  Batch batch;
  at::Tensor shares;  // [sides, targets]: the weight of each target's loss in each side's mean
};

std::vector<MicroBatch> own_batches(const std::vector<PassPlan>& passes, std::span<const EncodedPair* const> pairs,
                                    bool average_over_tokens, at::Device device) {
  const int64_t sides = std::ssize(*pairs[0]);
  std::vector<int64_t> side_tokens(sides);
  for (const EncodedPair* pair : pairs) {
    for (int64_t side = 0; side < sides; ++side) side_tokens[side] += (*pair)[side].scored_length();
  }
  // A rank with no pair must still take part in each layer's exchange.
  const Sequence filler({0}, Tokens{0});
  std::vector<MicroBatch> batches;
  for (const PassPlan& pass : passes) {
    std::vector<const Sequence*> sequences;
    for (const EncodedPair* pair : pass[ranks::place().index]) {
      for (const Sequence& sequence : *pair) sequences.push_back(&sequence);
    }
    Batch batch(sequences.empty() ? std::vector{&filler} : sequences);
    const int64_t targets = std::ssize(batch.targets);
    std::vector<double> shares(sides * targets);
    for (int64_t i = 0, first = 0; i < std::ssize(sequences); first += batch.scored_lengths[i++]) {
      const int64_t length = batch.scored_lengths[i];
      const int64_t among = average_over_tokens ? side_tokens[i % sides] : std::ssize(pairs) * length;
      std::fill_n(&shares[(i % sides * targets) + first], length, 1 / static_cast<double>(among));
    }
    batches.push_back({std::move(batch), to_tensor(shares, device).view({sides, targets})});
  }
  return batches;
}

}  // namespace

StepLoss accumulate_gradient(Decoder& decoder, GradientSink& sink, const Objective& objective,
                             std::span<const EncodedPair* const> pairs, const StepOptions& options, int64_t budget) {
  const at::Device device = decoder.weights().options().device();
  const Fitting fitting(decoder.weights(), options, budget);
  const bool looks_ahead = !objective.is_linear();
  const std::vector<PassPlan> passes = fitting.passes(pairs, looks_ahead);
  const std::vector<MicroBatch> batches = own_batches(passes, pairs, options.average_over_tokens, device);

  at::Tensor means = at::zeros({std::ssize(objective.sides())}, batches[0].shares.options());
  const auto part_of_means = [&](const MicroBatch& micro, const Pass& pass, Keep keep) {
    const at::Tensor residual = decoder.forward(pass, keep, fitting.recomputed_for(pass.tree.rows()));
    return micro.shares.mv(
        decoder.head().losses(residual, micro.batch.rows, micro.batch.targets, keep).to(at::kDouble));
  };
  // The slopes depend on the whole step's means, so later batches are looked at first. The first batch, which is
  // full, goes forward only once.
  for (size_t i = 1; looks_ahead && i < batches.size(); ++i)
    means.add_(part_of_means(batches[i], Pass(decoder.weights(), batches[i].batch.tree), Keep::kNothing));
  int64_t computed_tokens = 0;
  for (size_t i = 0; i < batches.size(); ++i) {
    const Pass pass(decoder.weights(), batches[i].batch.tree);
    const at::Tensor part = part_of_means(batches[i], pass, Keep::kForBackward);
    if (i == 0 || !looks_ahead) means.add_(part);
    if (i == 0 && looks_ahead) means = ranks::sum(means);
    decoder.backward(pass, batches[i].shares.t().mv(objective.at(means).slopes).to(at::kFloat), sink);
    if (!passes[i][ranks::place().index].empty()) computed_tokens += pass.tree.rows();
  }
  if (!looks_ahead) means = ranks::sum(means);
  return {objective.at(means), means, ranks::sum(means.new_full({}, computed_tokens))};
}

}  // namespace bistable
