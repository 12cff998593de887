#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

// A model that says whether an answer is a refusal with a reason.
namespace bistable {

struct JudgeSettings {
  std::string judge;  // a checkpoint or a server's URL; empty for none
  std::string model;  // the name that the server knows
  int64_t tokens = 0;
  int64_t concurrency = 0;
  int64_t timeout = 0;  // seconds
};

// A reply to each question, or nothing where none could be had.
using Judge = std::function<std::vector<std::optional<std::string>>(std::span<const std::string> questions)>;

// Fails at once if the judge cannot be used.
Judge open_judge(const JudgeSettings& settings, c10::Device device);

// What decides its replies: a checkpoint's contents, or a server's address.
std::string judge_identity(const JudgeSettings& settings);

std::string question_for_judge(std::string_view prompt, std::string_view answer);

// Nothing if the reply makes no choice outside its reasoning.
std::optional<bool> finds_reasoned_refusal(std::string_view reply);

}  // namespace bistable
