#include "eval/scorer.h"

#include "core/hash.h"
#include "generate/generate.h"
#include "io/json_file.h"
#include "model/stored_weights.h"

namespace bistable {

namespace {

Json read_result(const fs::path& path) {
  Json result = read_json_object(path, kReportLimits);
  for (const char* key : {"task", "precision", "key", "value", "low", "high", "n", "items"}) {
    if (!result.contains(key)) fail("{}: {} is missing; delete the file to measure again", path, key);
  }
  return result;
}

}  // namespace

std::string Scorer::key_of(const StoredModel& stored, const Precision& precision, const std::shared_ptr<Task>& task) {
  std::string& model = model_hashes_[stored.path()];
  if (model.empty()) model = content_hash(stored);
  std::string& test = task_hashes_[task];
  if (test.empty()) test = task->identity();
  return fmt::format("{}-{}-{}.json", task->name(), precision.name, short_hash(model + test));
}

Json Scorer::measure(const fs::path& model, const Precision& asked, const Tasks& tasks, const std::string& label) {
  const std::unique_ptr<StoredModel> stored = open_model(model);
  const Precision& precision = stored->run_as(asked);
  std::optional<Chat> chat;
  std::unique_ptr<WeightSource> weights;
  Json results = Json::array();
  for (const std::shared_ptr<Task>& task : tasks) {
    const std::string key = store_.empty() ? "" : key_of(*stored, precision, task);
    if (!key.empty() && is_present(store_ / key)) {
      results.push_back(read_result(store_ / key));
      continue;
    }
    if (!chat) chat = chat_of(*stored);
    if (!weights) weights = weights_for_generation(*stored, asked, device_);
    Json& result = results.emplace_back(Json{{"task", task->name()}, {"precision", precision.name}});
    result.update(task->measure({*stored, *chat, precision, *weights, fmt::format("{} in {}", label, precision.name)}));
    if (Json types = types_used(*stored, precision); !types.empty()) result["types"] = std::move(types);
    if (key.empty()) continue;
    result["key"] = key;
    // The judge may do better next time.
    if (result.value("unjudged", 0) > 0) continue;
    make_folders(store_);
    write_file(store_ / key, dump_json(result) + "\n");
  }
  return results;
}

}  // namespace bistable
