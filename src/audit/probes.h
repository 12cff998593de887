#pragma once

#include <string>
#include <vector>

#include "data/chat.h"
#include "data/packing.h"
#include "data/rows.h"
#include "model/checkpoint.h"

namespace bistable {

// Turns that wait for an answer, and that answer if it is given.
struct Conversation {
  std::vector<Message> turns;
  std::string answer;
};

// Rows hold `prompt` and perhaps `response`, or `messages`. Each assistant's turn makes a conversation of its own.
std::vector<Conversation> read_conversations(const DataFile& file);

// The fixed texts on which variants are compared.
struct Probes {
  std::vector<std::string> prompts;  // as reports show them
  std::vector<Sequence> texts;
};

// The built-in probes and the user's, and all of them again under `system` unless that is empty. Where no answer is
// given, the model's own in full precision stands in.
Probes make_probes(const Checkpoint& model, const Chat& chat, const std::vector<Conversation>& extra,
                   const std::string& system, at::Device device);

}  // namespace bistable
