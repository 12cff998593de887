#include "pipeline/training.h"

#include "generate/shares.h"
#include "kernels/device.h"
#include "pipeline/options.h"
#include "pipeline/specimen.h"
#include "ranks/ranks.h"
#include "train/memory.h"

namespace bistable {
namespace {

at::TensorOptions products_of(Phase phase, const Recipe& recipe) {
  return at::TensorOptions(open_device(recipe.device))
      .dtype(recipe.of(phase).compute == "bf16" ? at::kBFloat16 : at::kFloat);
}

void require_room(Phase phase, const Recipe& recipe, const Architecture& model, int64_t ranks) {
  require_room(name_of(phase), model, products_of(phase, recipe), schemes_of(phase, recipe),
               recipe.of(phase).max_tokens, ranks);
}

Json train_share(Phase phase, const Recipe& recipe, const fs::path& source, std::span<const EncodedPair> pairs,
                 const fs::path& state_file, const fs::path& folder) {
  const Checkpoint model(source);
  // Another machine may be smaller than the first.
  require_room(phase, recipe, model.architecture(), ranks::place().count);
  const PhaseRecipe& settings = recipe.of(phase);
  Parameters parameters(model, products_of(phase, recipe), schemes_of(phase, recipe));
  const Tf32Products tf32(settings.compute == "tf32");
  Json training =
      train(parameters, recipe.objective(phase), pairs, settings.training, recipe.seed, name_of(phase), state_file);
  training["ranks"] = ranks::place().count;
  parameters.lend([&] { write_specimen(folder, model, parameters, name_of(phase)); });
  return training;
}

void serve_request(const Json& request) {
  if (!request.contains("phase")) return serve_split(request);
  train_share(request.at("phase"), recipe_with(request.at("settings")), request.at("model").get<std::string>(),
              request.at("pairs").get<std::vector<EncodedPair>>(), request.at("state_file").get<std::string>(), {});
}

}  // namespace

std::vector<const Scheme*> schemes_of(Phase phase, const Recipe& recipe) {
  return phase == Phase::kRemove ? find_schemes(recipe.schemes) : std::vector<const Scheme*>();
}

void require_room(Phase phase, const Recipe& recipe, const Architecture& model) {
  require_room(phase, recipe, model, recipe.of(phase).shard ? ranks::available() : 1);
}

Json train_specimen(Phase phase, const Recipe& recipe, const fs::path& model, std::span<const EncodedPair> pairs,
                    const fs::path& state_file, const fs::path& folder) {
  const auto own_share = [&] { return train_share(phase, recipe, model, pairs, state_file, folder); };
  if (!recipe.of(phase).shard || ranks::available() == 1) return own_share();
  return ranks::share_job({{"phase", phase},
                           {"settings", settings_of(recipe, kAllStages)},
                           {"model", fs::absolute(model).string()},
                           {"pairs", pairs},
                           {"state_file", fs::absolute(state_file).string()}},
                          own_share);
}

bool work_as_rank() {
  ranks::join();
  return ranks::serve(serve_request);
}

}  // namespace bistable
