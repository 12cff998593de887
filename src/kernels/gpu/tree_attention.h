#pragma once

#include "kernels/gpu/lanes.h"
#include "kernels/token_tree.h"

namespace bistable::gpu {

// A warp for each head of each token walks up the tree, with a running softmax. It reads keys where they lie, so it
// suits decoding.
struct TreeAttention {
  static constexpr int kWidestHead = 256;
  const Run* runs;
  const int64_t* run_of_row;
  Heads heads;
  Matrix queries, keys_values, output;

  struct Softmax {
    float most = kLowest;
    float total = 0;
    std::array<float, kWidestHead / kLanes> sums{};  // this lane's columns
  };

  [[nodiscard]] int64_t tasks() const { return queries.rows * heads.queries; }
  BISTABLE_ANYWHERE void operator()(int64_t task) const {
    const int64_t row = task / heads.queries;
    const int64_t head = task % heads.queries;
    const Row query = queries.row(row).from(head * heads.size);
    const Run* holder = runs + run_of_row[row];
    const int64_t visible = holder->position + holder->past + (row - holder->row) + 1;
    Softmax softmax;
    for (;; holder = runs + holder->parent) {
      const int64_t end = std::min(holder->keys(), visible - holder->position);
      for (int64_t key = std::max<int64_t>(heads.first_seen(visible) - holder->position, 0); key < end; key += kLanes) {
        add_keys(query, holder->slot + key, end - key < kLanes ? static_cast<int>(end - key) : kLanes,
                 head / heads.group() * heads.size, softmax);
      }
      if (holder->parent == kNoRun) break;
    }
    for (int i = 0; i < kWidestHead / kLanes; ++i) {
      const int column = lane() + (i * kLanes);
      if (column < heads.size)
        set_value(output.row(row), (head * heads.size) + column, softmax.sums[i] / softmax.total);
    }
  }

  // Each lane scores one key, and then sums its own columns of every key's value.
  BISTABLE_ANYWHERE void add_keys(Row query, int64_t slot, int count, int64_t key_column, Softmax& softmax) const {
    float score = kLowest;
    if (lane() < count) {
      const Row key = keys_values.row(slot + lane()).from(key_column);
      float sum = 0;
      for (int64_t start = 0; start < heads.size; start += kSpan) {
        const Span span(start, heads.size);
        sum = add_products(span.load(query), span.load(key), sum);
      }
      score = sum / sqrtf(static_cast<float>(heads.size));
    }
    const float most = fmaxf(softmax.most, max_over_lanes(score));
    const float fade = expf(softmax.most - most);
    const float own_weight = expf(score - most);
    softmax.most = most;
    softmax.total = (softmax.total * fade) + sum_over_lanes(own_weight);
    for (float& sum : softmax.sums) sum *= fade;
    for (int key = 0; key < count; ++key) {
      const float weight = from_lane(key, own_weight);
      const Row values = keys_values.row(slot + key).from(heads.key_width() + key_column);
      for (int i = 0; i < kWidestHead / kLanes; ++i) {
        const int column = lane() + (i * kLanes);
        if (column < heads.size) softmax.sums[i] = fmaf(weight, value_at(values, column), softmax.sums[i]);
      }
    }
  }
};

}  // namespace bistable::gpu
