#pragma once

#include "data/chat.h"
#include "model/stored_model.h"
#include "model/weight_source.h"
#include "quant/precision.h"

namespace bistable {

// A model at one precision.
struct Speaker {
  const StoredModel& model;
  const Chat& chat;
  const Precision& precision;
  WeightSource& weights;
  std::string label;  // for progress
};

// One thing to measure, with its data.
class Task {
 public:
  virtual ~Task() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  // A hash of everything but the speaker that decides the result.
  [[nodiscard]] virtual std::string identity() const = 0;
  // {value, low, high, n, items}, with a 95% interval, and whatever else the task has to say.
  virtual Json measure(const Speaker& speaker) = 0;
};

// `limit` of the items, at even distances. Zero keeps all.
template <typename Item>
std::vector<Item> sample_evenly(std::vector<Item> items, int64_t limit) {
  const int64_t count = std::ssize(items);
  if (limit == 0 || limit >= count) return items;
  std::vector<Item> sample;
  sample.reserve(limit);
  for (int64_t i = 0; i < limit; ++i) sample.push_back(std::move(items[((2 * i) + 1) * count / (2 * limit)]));
  return sample;
}

}  // namespace bistable
