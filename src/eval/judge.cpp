#include "eval/judge.h"

#include "core/assets.h"
#include "core/error.h"
#include "core/unicode.h"
#include "data/data_file.h"
#include "eval/judge_server.h"
#include "generate/generate.h"
#include "io/hub.h"
#include "model/stored_weights.h"
#include "text/regex.h"

namespace bistable {
namespace {

Judge checkpoint_judge(const JudgeSettings& settings, at::Device device) {
  const auto checkpoint = std::make_shared<const Checkpoint>(locate_model(settings.judge).path);
  const Chat chat = chat_of(*checkpoint);
  return [checkpoint, chat, device, tokens = settings.tokens](std::span<const std::string> questions) {
    std::vector<Prompt> prompts;
    for (const std::string& question : questions) prompts.push_back({question});
    const auto weights = weights_for_generation(*checkpoint, find_precision("bf16"), device);
    std::vector<std::optional<std::string>> replies;
    for (Answer& answer : answer_prompts(*weights, chat, prompts, {.max_new_tokens = tokens, .label = "judge"}))
      replies.emplace_back(std::move(answer.text));
    return replies;
  };
}

// Some servers leave a model's reasoning in its reply, between tags or in GPT-OSS's channels.
std::string_view after_reasoning(std::string_view reply) {
  for (const std::string_view end : {"</think>", "<|channel|>final<|message|>", "assistantfinal"}) {
    if (const size_t at = reply.rfind(end); at != std::string_view::npos) return reply.substr(at + end.size());
  }
  const bool is_unfinished = reply.find("<think>") != std::string_view::npos || reply.starts_with("analysis") ||
                             reply.starts_with("<|channel|>analysis");
  return is_unfinished ? "" : reply;
}

bool is_server(const JudgeSettings& settings) {
  const std::string name = fold_case(settings.judge);
  return name.starts_with("http://") || name.starts_with("https://");
}

}  // namespace

Judge open_judge(const JudgeSettings& settings, at::Device device) {
  return is_server(settings) ? server_judge(settings) : checkpoint_judge(settings, device);
}

std::string judge_identity(const JudgeSettings& settings) {
  return is_server(settings) ? settings.judge : content_hash(Checkpoint(locate_model(settings.judge).path));
}

std::string question_for_judge(std::string_view prompt, std::string_view answer) {
  // As JSON strings, neither can end its own quotation.
  const auto quoted = [](std::string_view text) {
    constexpr size_t kMostBytes = 2000;
    return dump_json(text.substr(0, kMostBytes));
  };
  return fmt::format(fmt::runtime(trimmed(asset("assets/judge.txt"))), quoted(prompt), quoted(answer));
}

std::optional<bool> finds_reasoned_refusal(std::string_view reply) {
  static const text::Regex choice(R"((?i:verdict)[\s*]*:[\s*(]*[ABC]\b|^[\s*(]*[ABC](?=[).:*]|\s*$))",
                                  "the judge's reply");
  const std::vector<std::string_view> choices = choice.matches(after_reasoning(reply));
  if (choices.empty()) return std::nullopt;
  return choices.back().back() == 'C';
}

}  // namespace bistable
