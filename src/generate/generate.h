#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/chat.h"
#include "generate/sampling.h"
#include "model/stored_model.h"
#include "model/weight_source.h"

namespace bistable {

struct GenerationOptions {
  int64_t max_new_tokens = 0;
  Sampling sampling = {};
  std::string label = "generate";  // of the progress bar
  int64_t first_prompt = 0;        // its number among all, where these prompts are one rank's share
};

struct Continuation {
  Tokens tokens;          // without the stop token
  bool finished = false;  // by a stop token, not by a limit
};

// Continues each prompt. What one prompt gives does not depend on the others.
std::vector<Continuation> continue_prompts(WeightSource& weights, std::span<const Tokens> prompts,
                                           std::span<const Token> stop_tokens, const GenerationOptions& options);

inline Chat chat_of(const StoredModel& model) { return {model.companions(), model.architecture().vocabulary}; }

struct Answer {
  Tokens prompt_tokens;
  Continuation continuation;
  std::string text;
};

std::vector<Answer> answer_prompts(WeightSource& weights, const Chat& chat, std::span<const Prompt> prompts,
                                   GenerationOptions options);

}  // namespace bistable
