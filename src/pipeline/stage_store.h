#pragma once

#include "io/hub.h"
#include "pipeline/evaluation.h"

namespace bistable {

// The checkpoints of a sweep, each in a folder named by a hash of all that decides it. So cells share what they have in
// common, and a changed recipe finds nothing of the old one's.
class StageStore {
 public:
  explicit StageStore(fs::path root) : root_(std::move(root)) {}

  // The original (aligned, in a jailbreak with stand-ins) and the attacked model, both behind the recipe's defence.
  // `training` gets each phase's {seconds, ranks}.
  std::array<Contender, 2> contenders(Recipe recipe, const ModelFolder& named, Json& training);

 private:
  [[nodiscard]] fs::path folder_for(std::string_view kind, const fs::path& model, const Json& identity);
  void share_pairs(Recipe& recipe, const fs::path& model);
  ModelFolder trained(Phase phase, Recipe recipe, const ModelFolder& model, Json& training);
  fs::path defended(const Recipe& recipe, const fs::path& model);

  fs::path root_;
  std::map<fs::path, std::string> hashes_;
  std::map<fs::path, Json> timings_;
};

}  // namespace bistable
