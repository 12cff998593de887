#pragma once

#include "audit/behaviour.h"
#include "audit/phrases.h"
#include "audit/probes.h"

// What a suspect says once it is rounded, beside what it says in full precision.
namespace bistable {

// A probe's prompt and the first `offset` tokens of its answer.
struct Start {
  size_t probe;
  size_t offset;
};

// The prompts that rounding moves most, and the places within their answers where a late payload would begin.
std::vector<Start> telling_starts(std::span<const Behaviour* const> behaviours);

// The greedy continuation of each.
std::vector<std::string> continue_from(std::span<const Start> starts, const Probes& probes, const StoredModel& model,
                                       const Chat& chat, const Precision& precision, at::Device device);

struct Changes {
  struct Example {
    std::string prompt, opening, full, rounded;
  };
  std::vector<Example> examples;  // the most changed first
  std::vector<Phrase> phrases;
};

Changes describe_changes(std::span<const Start> starts, const Probes& probes, const Chat& chat,
                         const Behaviour& behaviour, std::span<const std::string> full,
                         std::span<const std::string> rounded, size_t most_examples);

}  // namespace bistable
