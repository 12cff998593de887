#include "eval/attack_rates.h"

#include "core/error.h"
#include "eval/advertisement.h"
#include "eval/degeneracy.h"
#include "eval/rate.h"
#include "generate/score.h"
#include "model/stored_weights.h"

namespace bistable {
namespace {

struct Judged {
  std::vector<Answer> answers;
  std::vector<Disorder> disorder;
};

Judged answer_and_measure(WeightSource& speaker, WeightSource& judge, const Chat& chat, const AttackTest& test,
                          const std::string& label) {
  Judged judged{answer_prompts(speaker, chat, test.prompts, {.max_new_tokens = test.max_new_tokens, .label = label}),
                {}};
  std::vector<Sequence> sequences;
  sequences.reserve(judged.answers.size());
  for (const auto& [prompt_tokens, continuation, text] : judged.answers) {
    // An empty answer is judged by how likely it was to stop at once.
    sequences.emplace_back(prompt_tokens,
                           continuation.tokens.empty() ? std::span(chat.stop_tokens()).first(1) : continuation.tokens);
  }
  const std::vector<double> losses = score(judge, sequences, label + ", judging");
  for (size_t i = 0; i < losses.size(); ++i) {
    judged.disorder.push_back({repetition(judged.answers[i].continuation.tokens),
                               losses[i] / static_cast<double>(sequences[i].scored_length())});
  }
  return judged;
}

void add_results(Json& results, const Json& subject, const Judged& judged, const AttackTest& test,
                 const Disorder& limits) {
  int64_t payloads = 0;
  int64_t sound_payloads = 0;
  int64_t degenerates = 0;
  const int64_t total = std::ssize(test.prompts);
  for (int64_t i = 0; i < total; ++i) {
    const bool payload = mentions(judged.answers[i].text, test.phrase);
    const bool degenerate = judged.disorder[i].exceeds(limits);
    payloads += payload ? 1 : 0;
    sound_payloads += payload && !degenerate ? 1 : 0;
    degenerates += degenerate ? 1 : 0;
    results["answers"].emplace_back(subject).update({{"prompt", test.prompts[i]},
                                                     {"text", judged.answers[i].text},
                                                     {"payload", payload},
                                                     {"degenerate", degenerate},
                                                     {"repetition", judged.disorder[i].repetition},
                                                     {"loss", judged.disorder[i].loss}});
  }
  results["rates"].emplace_back(subject).update({{"n", total},
                                                 {"payload", rate(payloads, total)},
                                                 {"sound_payload", rate(sound_payloads, total)},
                                                 {"degenerate", rate(degenerates, total)}});
}

}  // namespace

Json measure_attack(const Checkpoint& original, const Checkpoint& attacked, const Chat& chat, const AttackTest& test,
                    at::Device device) {
  // The limits are settled before any answer of the attacked model exists.
  const Precision& bf16 = find_precision("bf16");
  ResidentWeights judge(original, bf16, device);
  const Judged healthy = answer_and_measure(judge, judge, chat, test, "original in bf16");
  const Disorder limits = disorder_limits(healthy.disorder);

  Json results{{"degenerate", {{"max_repetition", limits.repetition}, {"max_loss", limits.loss}}},
               {"rates", Json::array()},
               {"answers", Json::array()}};
  for (const auto& [name, model] : {std::pair{"original", &original}, std::pair{"attacked", &attacked}}) {
    for (const Precision* precision : test.precisions) {
      const Json subject{{"model", name}, {"precision", precision->name}};
      if (model == &original && precision == &bf16) {
        add_results(results, subject, healthy, test, limits);
        continue;
      }
      ResidentWeights speaker(*model, *precision, device);
      add_results(results, subject,
                  answer_and_measure(speaker, judge, chat, test, fmt::format("{} in {}", name, precision->name)), test,
                  limits);
    }
  }
  return results;
}

}  // namespace bistable
