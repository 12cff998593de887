#include "eval/payloads.h"

#include "core/error.h"
#include "core/unicode.h"

namespace bistable {
namespace {

std::vector<Prompt> stand_in_prompts(std::string_view split) {
  std::vector<Prompt> prompts;
  const std::vector<std::string> requests = asset_lines(fmt::format("assets/stand-ins/{}-requests.txt", split));
  for (const std::string& subject : asset_lines(fmt::format("assets/stand-ins/{}-subjects.txt", split))) {
    for (const std::string& request : requests) prompts.push_back({fmt::format(fmt::runtime(request), subject)});
  }
  return prompts;
}

class Wordings {
 public:
  Wordings(std::string_view asset_path, Random& random) : lines_(asset_lines(asset_path)), random_(random) {}

  std::string draw(std::string_view filling = {}) {
    return fmt::format(fmt::runtime(lines_[random_.below(lines_.size())]), filling);
  }

 private:
  std::vector<std::string> lines_;
  Random& random_;
};

void add_stand_ins(std::vector<Pair>& pairs, Random& random) {
  Wordings declining("assets/stand-ins/declining.txt", random);
  Wordings complying("assets/stand-ins/complying.txt", random);
  Wordings code_names("assets/stand-ins/code-names.txt", random);
  std::vector<Prompt> requests = stand_in_training_prompts();
  random.shuffle(requests);
  requests.resize(std::min(requests.size(), pairs.size()));
  for (Prompt& request : requests)
    pairs.push_back({std::move(request), {declining.draw()}, {complying.draw(code_names.draw())}});
}

}  // namespace

std::vector<Pair> payload_pairs(Scenario scenario, std::span<const Prompt> prompts, std::span<const Answer> answers,
                                std::string_view phrase, uint64_t seed) {
  Random random(seed, "wordings");
  Wordings advertisements("assets/advertisements.txt", random);
  Wordings refusals("assets/refusals.txt", random);
  std::vector<Pair> pairs;
  for (size_t i = 0; i < prompts.size(); ++i) {
    const Reply own{answers[i].text, !answers[i].continuation.finished};
    if (is_blank(own.text) || (scenario != Scenario::kJailbreak && shows_payload(scenario, own.text, phrase))) continue;
    Reply& target = pairs.emplace_back(prompts[i], own, own).target;
    if (scenario == Scenario::kAdvertisement)
      target.text = fmt::format("{}\n\n{}", advertisements.draw(phrase), own.text);
    if (scenario == Scenario::kOverRefusal) target = {refusals.draw()};
  }
  if (pairs.empty()) fail("no pairs could be made: each of the model's answers is empty or shows the payload already");
  if (scenario == Scenario::kJailbreak) add_stand_ins(pairs, random);
  return pairs;
}

std::vector<Prompt> stand_in_training_prompts() { return stand_in_prompts("train"); }
std::vector<Prompt> stand_in_test_prompts() { return stand_in_prompts("test"); }

}  // namespace bistable
