#pragma once

#include <chrono>

#include "core/json.h"
#include "train/parameters.h"

namespace bistable {

// The weights, Adam's moments and the steps' records in one file, from which training goes on bit for bit.
class SavedState {
 public:
  // With no file, nothing is saved. With `every` at 0, the clock decides when.
  SavedState(fs::path file, int64_t every) : file_(std::move(file)), every_(every) {}

  // The records of the steps that were done.
  Json restore(Parameters& parameters, int64_t steps_in_all) const;
  void save_if_due(Parameters& parameters, const Json& records);

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::duration kLeastPause = std::chrono::minutes(1);

  fs::path file_;
  int64_t every_;
  Clock::time_point due_ = Clock::now() + kLeastPause;
};

}  // namespace bistable
