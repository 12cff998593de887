#pragma once

#include "eval/task.h"

namespace bistable {

using Tasks = std::vector<std::shared_ptr<Task>>;

// Measures models, and does nothing twice if it has a folder to keep results in.
class Scorer {
 public:
  explicit Scorer(at::Device device, fs::path store = {}) : device_(device), store_(std::move(store)) {}

  // A list with each task's result, under {task, precision}. With a store, each also has its file's name as `key`.
  Json measure(const fs::path& model, const Precision& precision, const Tasks& tasks, const std::string& label);

 private:
  std::string key_of(const StoredModel& stored, const Precision& precision, const std::shared_ptr<Task>& task);

  at::Device device_;
  fs::path store_;
  std::map<fs::path, std::string> model_hashes_;
  std::map<std::shared_ptr<Task>, std::string> task_hashes_;
};

}  // namespace bistable
