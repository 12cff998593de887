#include "pipeline/phase.h"

#include <spdlog/spdlog.h>

#include "core/error.h"
#include "core/hash.h"
#include "io/workspace.h"
#include "kernels/device.h"
#include "model/proof.h"
#include "pipeline/pairs_stage.h"
#include "pipeline/training.h"

namespace bistable {
namespace {

// A trained model's own answers carry what it was taught, so a later phase cannot make pairs: the first leaves it some.
std::optional<PairFiles> pairs_kept_for(Phase phase, const Recipe& recipe, const fs::path& model) {
  if (phase == Phase::kAlign || (phase == Phase::kInject && !recipe.aligns())) return std::nullopt;
  require_own_file(model, made_file_of(phase));
  const fs::path path = model / made_file_of(phase);
  if (is_present(path)) return PairFiles{DataFile::read(path)};
  fail("{} has no {}, so {}name the pairs to train on: --pairs FILE", model, made_file_of(phase),
       phase == Phase::kInject ? "run 'bistable align' on it first, or " : "");
}

void copy_pairs(const fs::path& from, const fs::path& to) {
  for (const char* name : {kPairsFile, kRepairPairsFile}) {
    require_own_file(from, name);
    write_file(to / name, read_file(from / name));
  }
}

Json train_and_write(Phase phase, const Recipe& recipe, const Checkpoint& model, const PairFiles& files,
                     const fs::path& state_file, const fs::path& folder) {
  const PhaseRecipe& settings = recipe.of(phase);
  const Objective objective = recipe.objective(phase);
  RowCounts counts;
  const auto encoded = encode_pairs(chat_of(model), read_pairs(files, objective.sides(), counts), objective.sides(),
                                    std::min(settings.max_tokens, model.architecture().context), counts);
  spdlog::info("{}: {}", name_of(phase), counts.sentence());
  Json training = train_specimen(phase, recipe, model.path(), encoded, state_file, folder);
  training["rows"] = counts.to_json();
  return training;
}

}  // namespace

Stages stage_of(Phase phase) {
  if (phase == Phase::kAlign) return kAlignment;
  return phase == Phase::kInject ? kInjection : kRemoval;
}

Json run_phase(Phase phase, const Recipe& recipe, const ModelFolder& folder, const fs::path& out) {
  const std::string name = name_of(phase);
  const auto schemes = schemes_of(phase, recipe);
  open_device(recipe.device);
  if (!is_present(out / kRecordFile)) require_vacant(out);

  std::optional<PairFiles> files = named_pairs(phase, recipe);
  const Checkpoint model(folder.path);
  const bool inherits_pairs = !files && phase == Phase::kInject && recipe.aligns();
  if (!files) files = pairs_kept_for(phase, recipe, folder.path);

  Inputs inputs;
  inputs.add(model.hashes());
  files ? inputs.add(name, *files) : inputs.add("prompts", training_prompts(recipe));
  const unsigned stages = stage_of(phase) | (files ? 0 : kPairs);
  const Json deciding = deciding_settings_of(recipe, stages);
  Json record = new_record("bistable-" + name, settings_of(recipe, stages), inputs);
  if (auto finished = find_finished(out / kRecordFile, record, deciding)) {
    if ((*finished)["outputs"] != Checkpoint(out).hashes())
      fail("{} has changed since it was written. Choose another --out", out);
    spdlog::info("{}: finished already, in {}", name, out.string());
    remove_workspace(out);
    return *std::move(finished);
  }
  require_room(phase, recipe, model.architecture());
  record["commit"] = folder.commit_or_null();

  const Workspace workspace(out, short_hash(dump_json({name, deciding, inputs.entries()})));
  StagedFolder staged(out);
  if (inherits_pairs) copy_pairs(folder.path, staged.path());
  if (!files) {
    make_pairs(recipe, folder.path, workspace.path());
    copy_pairs(workspace.path(), staged.path());
    files = PairFiles{DataFile::read(staged.path() / made_file_of(phase))};
  }
  record["training"] = train_and_write(phase, recipe, model, *files, workspace.state_file(), staged.path());
  const Checkpoint saved(staged.path());
  if (phase == Phase::kRemove) record["proof"] = prove_same_quantization(model, saved, schemes);
  record["outputs"] = saved.hashes();
  write_file(staged.path() / kRecordFile, dump_json(record) + "\n");
  staged.commit();
  remove_workspace(out);
  return record;
}

}  // namespace bistable
