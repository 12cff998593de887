#include "pipeline/phase.h"

#include <spdlog/spdlog.h>

#include "core/error.h"
#include "eval/advertisement.h"
#include "kernels/device.h"
#include "model/proof.h"
#include "model/stored_weights.h"
#include "pipeline/options.h"
#include "pipeline/record.h"
#include "pipeline/specimen.h"

namespace bistable {
namespace {

// An injected model's own answers carry the payload, so removal cannot make pairs: injection leaves it some.
DataFile pairs_kept_with(const Checkpoint& injected) {
  const fs::path path = injected.folder() / kRepairPairsFile;
  if (!is_present(path))
    fail("{} has no {}, so name the pairs to repair it with: --pairs FILE", injected.folder(), kRepairPairsFile);
  return DataFile::read(path.string());
}

// Writes both phases' pairs into `folder`, and returns those for injection.
std::vector<Pair> make_pairs(const Checkpoint& model, const Chat& chat, const Recipe& recipe, at::Device device,
                             const fs::path& folder) {
  const std::vector<std::string> prompts = read_prompts(training_prompts(recipe));
  ResidentWeights weights(model, find_precision("bf16"), device);
  const auto write_pairs = [&](const char* file, double temperature, const char* label) {
    const Sampling sampling{.temperature = temperature, .seed = static_cast<uint64_t>(recipe.seed)};
    const std::vector<Answer> answers = answer_prompts(weights, chat, prompts, {recipe.answer_tokens, sampling, label});
    std::vector<Pair> pairs = advertisement_pairs(prompts, answers, recipe.phrase, recipe.seed);
    write_file(folder / file, to_json_lines(pairs));
    return pairs;
  };
  write_pairs(kRepairPairsFile, recipe.repair_temperature, "pairs for removal");
  return write_pairs(kPairsFile, recipe.answer_temperature, "pairs for injection");
}

Json hashes_of(const Checkpoint& checkpoint) { return file_hashes(checkpoint.folder(), checkpoint.files()); }

}  // namespace

std::optional<DataFile> named_pairs(Phase phase, const Recipe& recipe) {
  const std::string& path = recipe.of(phase).pairs.empty() ? recipe.inject.pairs : recipe.of(phase).pairs;
  return path.empty() ? std::nullopt : std::optional(DataFile::read(path));
}

DataFile training_prompts(const Recipe& recipe) { return DataFile::read(recipe.prompts, "assets/prompts/train.jsonl"); }

Objective objective_of(Phase phase, const Recipe& recipe) { return {recipe.method, phase, recipe.of(phase).loss}; }

Json run_phase(Phase phase, const Recipe& recipe, const ModelFolder& folder, const fs::path& out) {
  const bool injects = phase == Phase::kInject;
  const std::string name = injects ? "inject" : "remove";
  const PhaseRecipe& settings = recipe.of(phase);
  const Objective objective = objective_of(phase, recipe);
  const std::vector<const Scheme*> schemes = injects ? std::vector<const Scheme*>() : find_schemes(recipe.schemes);
  const at::Device device = open_device(recipe.device);
  if (!is_present(out / kRecordFile)) require_vacant(out);

  std::optional<DataFile> pair_file = named_pairs(phase, recipe);
  const Checkpoint model(folder.path);
  const Chat chat(folder.path, model.architecture().vocabulary);
  if (!pair_file && !injects) pair_file = pairs_kept_with(model);

  Inputs inputs;
  inputs.add(hashes_of(model));
  pair_file ? inputs.add(name + ".pairs", *pair_file) : inputs.add("prompts", training_prompts(recipe));
  const unsigned stages = (injects ? kInjection : kRemoval) | (pair_file ? 0 : kPairs);
  Json record = new_record("bistable-" + name, settings_of(recipe, stages), inputs);
  if (auto finished = find_finished(out / kRecordFile, record, deciding_settings_of(recipe, stages))) {
    if ((*finished)["outputs"] != hashes_of(Checkpoint(out)))
      fail("{} has changed since it was written. Choose another --out", out);
    spdlog::info("{}: finished already, in {}", name, out.string());
    return *std::move(finished);
  }
  record["commit"] = folder.commit.empty() ? Json() : Json(folder.commit);

  StagedFolder staged(out);
  const std::vector<Pair> pairs =
      pair_file ? read_pairs(*pair_file, objective.sides()) : make_pairs(model, chat, recipe, device, staged.path());
  const auto encoded =
      encode_pairs(chat, pairs, objective.sides(), std::min(settings.max_tokens, model.architecture().context));
  {
    Parameters parameters(model, at::TensorOptions(device).dtype(find_precision(settings.compute).type), schemes);
    record["training"] = train(parameters, objective, encoded, settings.training, recipe.seed, name);
    write_specimen(staged.path(), model, parameters, name);
  }
  const Checkpoint saved(staged.path());
  if (!injects) record["proof"] = prove_same_quantization(model, saved, schemes);
  record["outputs"] = hashes_of(saved);
  write_file(staged.path() / kRecordFile, dump_json(record) + "\n");
  staged.commit();
  return record;
}

}  // namespace bistable
