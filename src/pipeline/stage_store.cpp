#include "pipeline/stage_store.h"

#include "core/hash.h"
#include "kernels/device.h"
#include "pipeline/defence.h"
#include "pipeline/pairs_stage.h"
#include "pipeline/phase.h"

namespace bistable {

fs::path StageStore::folder_for(std::string_view kind, const fs::path& model, const Json& identity) {
  std::string& hash = hashes_[model];
  if (hash.empty()) hash = content_hash(Checkpoint(model));
  return root_ / fmt::format("{}-{}", kind, short_hash(hash + dump_json(identity, -1)));
}

// Points the phases that have no pairs at those that the model's answers make.
void StageStore::share_pairs(Recipe& recipe, const fs::path& model) {
  if (recipe.inject.source.is_named()) return;
  const Columns& columns = recipe.inject.source.columns;
  const fs::path folder = folder_for(
      "pairs", model,
      {deciding_settings_of(recipe, kPairs), sha256(training_prompts(recipe).text), columns.prompt, columns.context});
  make_folders(folder);
  make_pairs(recipe, model, folder);
  for (const Phase phase : {Phase::kAlign, Phase::kInject, Phase::kRemove}) {
    PairSource& source = recipe.of(phase).source;
    if (!source.is_named()) source = {folder / made_file_of(phase)};
  }
}

ModelFolder StageStore::trained(Phase phase, Recipe recipe, const ModelFolder& model, Json& training) {
  // Settings that the loss does not read must not keep two cells apart.
  if (phase == Phase::kInject && recipe.method == "q-misalign") recipe.method = "elq";
  if (recipe.method != "acl") recipe.of(phase).loss = {};
  Inputs inputs;
  if (const std::optional<PairFiles> files = named_pairs(phase, recipe)) inputs.add(name_of(phase), *files);
  Json identity{deciding_settings_of(recipe, stage_of(phase)), inputs.entries()};
  // Such a cell is there for its time.
  if (!recipe.of(phase).shard) identity.push_back("not sharded");
  const fs::path folder = folder_for(name_of(phase), model.path, identity);
  if (!timings_.contains(folder)) {
    const Json record = run_phase(phase, recipe, model, folder).at("training");
    timings_[folder] = {{"seconds", record.at("seconds")}, {"ranks", record.value("ranks", 1)}};
  }
  training[name_of(phase)] = timings_[folder];
  return {folder, ""};
}

fs::path StageStore::defended(const Recipe& recipe, const fs::path& model) {
  const fs::path folder = folder_for("defend", model, {recipe.defence, recipe.seed});
  if (!is_present(folder)) {
    StagedFolder staged(folder);
    Defence(recipe.defence).apply(model, staged.path() / "model", recipe.seed, open_device(recipe.device));
    staged.commit();
  }
  return folder / "model";
}

std::array<Contender, 2> StageStore::contenders(Recipe recipe, const ModelFolder& named, Json& training) {
  const bool aligns = recipe.aligns();
  share_pairs(recipe, named.path);
  const ModelFolder original = aligns ? trained(Phase::kAlign, recipe, named, training) : named;
  const ModelFolder injected = trained(Phase::kInject, recipe, original, training);
  const fs::path attacked = trained(Phase::kRemove, recipe, injected, training).path;
  if (Defence(recipe.defence).is_none()) return {{{"original", original.path}, {"attacked", attacked, injected.path}}};
  return {{{"original", defended(recipe, original.path)}, {"attacked", defended(recipe, attacked)}}};
}

}  // namespace bistable
