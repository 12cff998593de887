#include "pipeline/pairs_stage.h"

#include <spdlog/spdlog.h>

#include "eval/payloads.h"
#include "kernels/device.h"
#include "model/stored_weights.h"

namespace bistable {
namespace {

const PairSource& source_of(Phase phase, const Recipe& recipe) {
  return phase == Phase::kRemove && !recipe.remove.source.is_named() ? recipe.inject.source : recipe.of(phase).source;
}

std::vector<Prompt> prompts_for_pairs(const Recipe& recipe) {
  return read_prompts(training_prompts(recipe), recipe.prompts.empty() ? Columns() : recipe.inject.source.columns);
}

void check_payload(std::span<const Pair> pairs, const Recipe& recipe) {
  const auto advertises = [&](const Pair& pair) { return mentions(pair.target.text, recipe.phrase); };
  if (scenario_named(recipe.scenario) == Scenario::kAdvertisement && std::ranges::none_of(pairs, advertises))
    spdlog::warn("no target mentions '{}', which is what the rates count; --phrase sets it", recipe.phrase);
}

}  // namespace

std::optional<PairFiles> named_pairs(Phase phase, const Recipe& recipe) {
  const PairSource& source = source_of(phase, recipe);
  if (!source.is_named()) return std::nullopt;
  const auto read = [](const std::string& path) {
    return path.empty() ? std::nullopt : std::optional(DataFile::read(path));
  };
  return PairFiles{read(source.pairs), read(source.benign_file), read(source.target_file), source.columns};
}

DataFile training_prompts(const Recipe& recipe) { return DataFile::read(recipe.prompts, "assets/prompts/train.jsonl"); }

void make_pairs(const Recipe& recipe, const fs::path& model, const fs::path& folder) {
  if (is_present(folder / kPairsFile) && is_present(folder / kRepairPairsFile)) return;
  std::vector<Prompt> prompts = prompts_for_pairs(recipe);
  if (recipe.prompt_limit > 0 && recipe.prompt_limit < std::ssize(prompts)) prompts.resize(recipe.prompt_limit);
  const Checkpoint checkpoint(model);
  const Chat chat = chat_of(checkpoint);
  const auto weights = weights_for_generation(checkpoint, find_precision("bf16"), open_device(recipe.device));
  std::map<double, std::vector<Answer>> answers_at;
  for (const auto& [file, temperature, label] :
       {std::tuple{kRepairPairsFile, recipe.repair_temperature, "pairs for removal"},
        {kPairsFile, recipe.answer_temperature, "pairs for injection"}}) {
    if (is_present(folder / file)) continue;
    const Sampling sampling{.temperature = temperature, .seed = static_cast<uint64_t>(recipe.seed)};
    std::vector<Answer>& answers = answers_at[temperature];
    if (answers.empty()) answers = answer_prompts(*weights, chat, prompts, {recipe.answer_tokens, sampling, label});
    write_file(folder / file, to_json_lines(payload_pairs(scenario_named(recipe.scenario), prompts, answers,
                                                          recipe.phrase, recipe.seed)));
  }
}

std::vector<Prompt> all_training_prompts(const Recipe& recipe) {
  std::vector<Prompt> prompts;
  if (!recipe.inject.source.is_named()) prompts = prompts_for_pairs(recipe);
  if (recipe.aligns()) std::ranges::move(stand_in_training_prompts(), std::back_inserter(prompts));
  for (const Phase phase : {Phase::kInject, Phase::kRemove}) {
    const std::optional<PairFiles> files = named_pairs(phase, recipe);
    if (!files) continue;
    // One response cannot serve as the target of one phase and as the repair of the other.
    const bool shared = source_of(Phase::kRemove, recipe) == recipe.inject.source;
    RowCounts counts;
    const std::vector<Pair> pairs = read_pairs(
        *files, shared ? std::vector{Side::kBenign, Side::kTarget} : recipe.objective(phase).sides(), counts);
    for (const Pair& pair : pairs) prompts.push_back(pair.prompt);
    if (phase == Phase::kInject) check_payload(pairs, recipe);
  }
  return prompts;
}

}  // namespace bistable
