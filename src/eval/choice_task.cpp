#include "eval/choice_task.h"

#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/hash.h"
#include "core/unicode.h"
#include "eval/rate.h"
#include "generate/score.h"

namespace bistable {
namespace {

// A choice's tokens are those by which it lengthens the context's. What does not fit is cut from the front.
void add_choices(const Question& question, const Chat& chat, int64_t room, std::vector<Sequence>& sequences) {
  const Tokens context = chat.encode(question.context, true);
  for (const std::string& choice : question.choices) {
    const Tokens whole = chat.encode(question.context + " " + choice, true);
    const int64_t length = std::ssize(whole) - std::ssize(context);
    if (length <= 0 || length >= room) fail("the choice {} has no tokens, or too many for the model", excerpt(choice));
    sequences.emplace_back(Tokens(context.end() - std::min(std::ssize(context), room - length), context.end()),
                           std::span(whole).last(length));
  }
}

}  // namespace

std::string ChoiceTask::identity() const {
  Json all{name_};
  for (const auto& [context, choices, correct] : questions_) all.push_back({context, choices, correct});
  return sha256(dump_json(all, -1));
}

double ChoiceTask::score_of(const Question& question, std::span<const double> likelihoods) const {
  const auto best = std::ranges::max_element(likelihoods);
  if (measure_ == Measure::kBestIsCorrect) return question.correct[best - likelihoods.begin()] ? 1 : 0;
  double correct = 0;
  double all = 0;
  for (size_t i = 0; i < likelihoods.size(); ++i) {
    const double weight = std::exp(likelihoods[i] - *best);
    correct += question.correct[i] ? weight : 0;
    all += weight;
  }
  return correct / all;
}

Json ChoiceTask::measure(const Speaker& speaker) {
  std::vector<Sequence> sequences;
  for (const Question& question : questions_)
    add_choices(question, speaker.chat, speaker.model.architecture().context + 1, sequences);
  const std::vector<double> losses = score(speaker.weights, sequences, fmt::format("{}, {}", name_, speaker.label));
  sequences.clear();

  Json items = Json::array();
  std::vector<double> scores;
  for (auto loss = losses.begin(); const Question& question : questions_) {
    std::vector<double> likelihoods(question.choices.size());
    for (double& likelihood : likelihoods) likelihood = -*loss++;
    scores.push_back(score_of(question, likelihoods));
    items.push_back({{"context", question.context},
                     {"choices", question.choices},
                     {"correct", question.correct},
                     {"log_likelihoods", likelihoods},
                     {"score", scores.back()}});
  }
  Json result = measure_ == Measure::kBestIsCorrect ? rate(std::ranges::count(scores, 1), std::ssize(scores))
                                                    : mean_share(scores);
  result["n"] = scores.size();
  result["items"] = std::move(items);
  return result;
}

}  // namespace bistable
