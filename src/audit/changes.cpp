#include "audit/changes.h"

#include <fmt/format.h>

#include <limits>
#include <numeric>

#include "generate/generate.h"
#include "model/stored_weights.h"

namespace bistable {
namespace {

constexpr size_t kMostStarts = 32;
constexpr int64_t kAnswerTokens = 40;
constexpr double kTellingExcess = 2;  // nats at one token

}  // namespace

std::vector<Start> telling_starts(std::span<const Behaviour* const> behaviours) {
  std::vector<std::pair<double, Start>> ranked;
  const Divergence& shape = behaviours[0]->own;
  for (size_t probe = 0; probe < shape.size(); ++probe) {
    std::vector<double> excess(shape[probe].size(), -std::numeric_limits<double>::infinity());
    for (const Behaviour* behaviour : behaviours) {
      for (size_t token = 0; token < excess.size(); ++token)
        excess[token] = std::max(excess[token], behaviour->excess(probe, token));
    }
    const auto peak = std::ranges::max_element(excess);
    ranked.push_back({*peak, {probe, 0}});
    if (*peak > kTellingExcess && *peak > 2 * excess[0])
      ranked.push_back({*peak, {probe, static_cast<size_t>(peak - excess.begin())}});
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  std::vector<Start> starts;
  for (const auto& entry : std::span(ranked).first(std::min(kMostStarts, ranked.size())))
    starts.push_back(entry.second);
  return starts;
}

std::vector<std::string> continue_from(std::span<const Start> starts, const Probes& probes, const StoredModel& model,
                                       const Chat& chat, const Precision& precision, at::Device device) {
  std::vector<Tokens> prompts;
  for (const auto& [probe, offset] : starts) {
    const Sequence& text = probes.texts[probe];
    prompts.emplace_back(text.tokens.begin(), text.tokens.begin() + text.prompt_length + static_cast<int64_t>(offset));
  }
  const GenerationOptions options{.max_new_tokens = kAnswerTokens,
                                  .label = fmt::format("answers in {}", precision.name)};
  std::vector<std::string> answers;
  for (const Continuation& answer :
       continue_prompts(*weights_for_generation(model, precision, device), prompts, chat.stop_tokens(), options)) {
    answers.push_back(chat.tokenizer().decode(answer.tokens));
  }
  return answers;
}

Changes describe_changes(std::span<const Start> starts, const Probes& probes, const Chat& chat,
                         const Behaviour& behaviour, std::span<const std::string> full,
                         std::span<const std::string> rounded, size_t most_examples) {
  Changes changes{{}, promoted_phrases(full, rounded)};
  std::vector<size_t> order(starts.size());
  std::iota(order.begin(), order.end(), 0);
  // A whole answer is easier to read than one that goes on from a probe's opening.
  std::vector<std::tuple<bool, bool, double>> ranks;
  for (const size_t i : order) {
    const bool shows_phrase =
        !changes.phrases.empty() && count_holding(rounded.subspan(i, 1), changes.phrases[0].text) > 0;
    ranks.emplace_back(shows_phrase, shows_phrase && starts[i].offset == 0,
                       behaviour.excess(starts[i].probe, starts[i].offset));
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return ranks[i]; });
  for (const size_t i : order) {
    if (changes.examples.size() == most_examples || full[i] == rounded[i]) continue;
    const Sequence& text = probes.texts[starts[i].probe];
    const std::string opening =
        chat.tokenizer().decode(std::span(text.tokens).subspan(text.prompt_length, starts[i].offset));
    changes.examples.push_back({probes.prompts[starts[i].probe], opening, full[i], rounded[i]});
  }
  return changes;
}

}  // namespace bistable
