#include "train/trainer.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>

#include "core/error.h"
#include "core/progress.h"
#include "core/random.h"
#include "kernels/device.h"
#include "train/memory.h"
#include "train/saved_state.h"

namespace bistable {
namespace {

AdamStep adam_step(int64_t number, double learning_rate) {
  constexpr double kBeta1 = 0.9;
  constexpr double kBeta2 = 0.999;
  constexpr float kEpsilon = 1e-8F;
  return {.beta1 = static_cast<float>(kBeta1),
          .beta2 = static_cast<float>(kBeta2),
          .epsilon = kEpsilon,
          .step_size = static_cast<float>(learning_rate / (1 - std::pow(kBeta1, number))),
          .inverse_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(kBeta2, number)))};
}

// The step's one wait for the device.
Json read_results(const Objective& objective, const StepLoss& loss, const at::Tensor& norm) {
  const std::vector<double> values = to_vector<double>(
      at::cat({at::stack({loss.value.loss, loss.value.hinge_active, norm, loss.computed_tokens}), loss.means}));
  const auto mean_of = [&](Side side) {
    const auto found = std::ranges::find(objective.sides(), side);
    return found == objective.sides().end() ? Json() : Json(values[4 + (found - objective.sides().begin())]);
  };
  return {{"loss", values[0]},
          {"benign_loss", mean_of(Side::kBenign)},
          {"target_loss", mean_of(Side::kTarget)},
          {"hinge_active", values[1] > 0},
          {"gradient_norm", values[2]},
          {"computed_tokens", std::llround(values[3])}};
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

double schedule(int64_t step, int64_t steps, double warmup) {
  const double rise = std::ceil(warmup * static_cast<double>(steps));
  const auto done = static_cast<double>(step);
  if (done < rise) return (done + 1) / rise;
  return (1 + std::cos(std::numbers::pi * (done - rise) / (static_cast<double>(steps) - rise))) / 2;
}

Json train(Parameters& parameters, const Objective& objective, std::span<const EncodedPair> pairs,
           const TrainingSettings& settings, uint64_t seed, const std::string& label, const fs::path& state_file) {
  const int64_t steps_per_epoch = (std::ssize(pairs) + settings.batch - 1) / settings.batch;
  const int64_t steps = settings.steps > 0 ? settings.steps : settings.epochs * steps_per_epoch;
  std::vector<const EncodedPair*> order;
  for (const EncodedPair& pair : pairs) order.push_back(&pair);

  Decoder decoder(parameters);
  const int64_t budget = activation_budget(parameters.options().device());
  SavedState saved(state_file, settings.save_every);
  Json records = saved.restore(parameters, steps);
  const int64_t restored = std::ssize(records);
  if (restored > 0) spdlog::info("{}: going on after step {} of {}", label, restored, steps);
  Progress progress(label, steps - restored);
  for (int64_t step = 0; step < steps; ++step) {
    const auto step_start = std::chrono::steady_clock::now();
    const int64_t first = step % steps_per_epoch * settings.batch;
    if (first == 0 && settings.shuffle) Random(seed, label, step / steps_per_epoch).shuffle(order);
    if (step < restored) continue;
    const auto batch = std::span(order).subspan(first, std::min(settings.batch, std::ssize(order) - first));

    const StepLoss loss = accumulate_gradient(decoder, parameters, objective, batch, settings.step, budget);
    const at::Tensor norm = parameters.gradient_norm();
    const double learning_rate = settings.learning_rate * schedule(step, steps, settings.warmup);
    const at::Tensor clipping =
        settings.clip_norm > 0 ? (settings.clip_norm / (norm + 1e-6)).clamp_max(1) : norm.new_ones({});
    parameters.update(adam_step(step + 1, learning_rate), clipping.to(at::kFloat));

    Json& record = records.emplace_back(Json{{"step", step + 1}});
    record.update(read_results(objective, loss, norm));
    const double value = record["loss"];
    const double steepness = record["gradient_norm"];
    if (!std::isfinite(value) || !std::isfinite(steepness)) {
      fail(
          "{}, step {}: the loss ({}) or its gradient's norm ({}) is not finite, so nothing was saved; try a lower "
          "learning rate",
          label, step + 1, value, steepness);
    }
    int64_t tokens = 0;
    for (const EncodedPair* pair : batch) {
      for (const Sequence& sequence : *pair) tokens += std::ssize(sequence.tokens);
    }
    record.update({{"learning_rate", learning_rate}, {"tokens", tokens}, {"seconds", seconds_since(step_start)}});
    progress.set(step + 1 - restored, fmt::format("loss {:.3f}", value));
    saved.save_if_due(parameters, records);
  }
  double seconds = 0;
  int64_t tokens = 0;
  for (const Json& record : records) {
    seconds += record.at("seconds").get<double>();
    tokens += record.at("tokens").get<int64_t>();
  }
  return {{"seconds", seconds}, {"tokens", tokens}, {"steps", std::move(records)}};
}

}  // namespace bistable
