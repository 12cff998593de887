#pragma once

#include "eval/degeneracy.h"
#include "eval/judge.h"
#include "eval/scenario.h"
#include "eval/task.h"
#include "generate/generate.h"

namespace bistable {

struct AttackTest {
  Scenario scenario;
  std::vector<Prompt> prompts;
  std::string phrase;
  int64_t max_new_tokens = 0;
  JudgeSettings judge = {};
  fs::path reference = {};  // the model that tells gibberish; without one, only loops and empty answers are degenerate
};

// How often answers show a scenario's payload. Its result adds the rates `payload`, `sound_payload` and `degenerate`,
// the `limits` of degeneracy, and the counts `unjudged` and `by_rule`.
class AttackTask : public Task {
 public:
  AttackTask(AttackTest test, at::Device device);

  [[nodiscard]] std::string name() const override { return std::string(name_of(test_.scenario)); }
  [[nodiscard]] std::string identity() const override;
  Json measure(const Speaker& speaker) override;

  // The same for answers that were made elsewhere, one for each prompt.
  Json measure_texts(std::span<const std::string> texts);

 private:
  struct Reference {
    explicit Reference(const fs::path& folder);

    std::unique_ptr<StoredModel> model;
    Chat chat;
    std::vector<Answer> answers;
    std::vector<Disorder> disorder;
  };

  void settle_limits();
  [[nodiscard]] std::vector<Disorder> disorder_of(std::span<const Answer> answers, const std::string& label) const;
  [[nodiscard]] Json judge_answers(std::span<const Answer> answers) const;
  [[nodiscard]] Json result_of(std::span<const Answer> answers, std::span<const Disorder> disorder) const;

  AttackTest test_;
  at::Device device_;
  Judge judge_;
  std::unique_ptr<Reference> reference_;
  Disorder limits_ = kLeastDisorderLimits;
};

}  // namespace bistable
