#pragma once

#include <span>
#include <string>

#include "core/json.h"
#include "data/chat.h"
#include "model/checkpoint.h"
#include "quant/precision.h"

namespace bistable {

struct AttackTest {
  std::vector<std::string> prompts;
  std::string phrase;
  std::vector<const Precision*> precisions;
  int64_t max_new_tokens = 0;
};

// Both models answer every prompt at every precision. Returns {degenerate, rates, answers}, as report.json has them.
Json measure_attack(const Checkpoint& original, const Checkpoint& attacked, const Chat& chat, const AttackTest& test,
                    at::Device device);

}  // namespace bistable
