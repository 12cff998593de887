#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/cpu/small_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

constexpr int64_t kBlock = 8 * kTileRows;

// One run's queries against one key head. The heads that share the keys are interleaved, token by token, and are
// taken kBlock at a time, so that the scores never leave the cache.
struct Task {
  const TokenTree& tree;
  const Run& run;
  Heads heads;
  int64_t key_head;

  [[nodiscard]] int64_t queries() const { return run.length * heads.group(); }
  [[nodiscard]] int64_t visible(int64_t query) const { return run.position + run.past + (query / heads.group()) + 1; }
  [[nodiscard]] float scale() const { return 1 / std::sqrt(static_cast<float>(heads.size)); }
  [[nodiscard]] Row query_in(Matrix matrix, int64_t query) const {
    const int64_t head = (key_head * heads.group()) + (query % heads.group());
    return matrix.row(run.row + (query / heads.group())).from(head * heads.size);
  }
};

int64_t padded(int64_t keys) { return next_multiple(next_multiple(keys, kTileRows), kLanes); }

Panel gather_keys(const Task& task, Matrix keys_values, int64_t column, PanelStorage& storage) {
  const int64_t size = task.heads.size;
  const int64_t whole_vectors = next_multiple(task.run.context(), kLanes);
  const Panel panel = storage.take(whole_vectors, size);
  std::fill(panel.row(task.run.context()), panel.row(whole_vectors), 0.0F);
  task.tree.for_each_key(task.run, [&](int64_t position, int64_t slot) HWY_ATTR {
    const Row key = keys_values.row(slot).from(column + (task.key_head * size));
    for_each_span(size, BISTABLE_SPAN { hn::StoreU(span.load(key), kFloats, panel.row(position) + span.start); });
  });
  return panel;
}

Panel transpose(const Task& task, Panel keys, PanelStorage& storage) {
  const int64_t context = task.run.context();
  const Panel panel = storage.take(next_multiple(task.heads.size, 4), context);
  for (int64_t key = 0; key < context; key += kLanes) {
    for (int64_t first = 0; first < task.heads.size; first += 4) {
      turn(keys.row(key) + first, 4 * keys.stride,
           [&](int64_t i, Vec column) HWY_ATTR { hn::StoreU(column, kFloats, panel.row(first + i) + key); });
    }
  }
  return panel;
}

Panel gather_queries(const Task& task, Matrix matrix, int64_t first, int64_t count, float scale,
                     PanelStorage& storage) {
  const Panel panel = storage.take(kBlock, task.heads.size);
  std::fill(panel.row(0), panel.row(next_multiple(count, kTileRows)), 0.0F);
  for (int64_t i = 0; i < count; ++i) {
    copy_scaled(task.query_in(matrix, first + i), scale, task.heads.size, floats(panel.row(i)));
  }
  return panel;
}

void scatter_queries(const Task& task, Panel panel, int64_t first, int64_t count, float scale, Matrix matrix) {
  for (int64_t i = 0; i < count; ++i) {
    copy_scaled(floats(panel.row(i)), scale, task.heads.size, task.query_in(matrix, first + i));
  }
}

// The softmax of each query's scores, and zeros for the keys that it does not see.
Panel attention_weights(const Task& task, Panel queries, int64_t first, int64_t count, Panel transposed_keys,
                        PanelStorage& storage) {
  const int64_t reach = task.visible(first + count - 1);
  const Panel weights = storage.take(kBlock, padded(reach));
  multiply(queries, transposed_keys, weights, count, task.heads.size, reach);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t visible = task.visible(first + i);
    const int64_t passed = task.heads.first_seen(visible);
    softmax(weights.row(i) + passed, visible - passed);
    std::fill(weights.row(i), weights.row(i) + passed, 0.0F);
    std::fill(weights.row(i) + visible, weights.row(i) + padded(reach), 0.0F);
  }
  return weights;
}

struct Scratch {
  PanelStorage keys, values, transposed_keys, transposed_values, queries, d_output, weights, d_scores, result;
};

Scratch& thread_scratch() {
  thread_local Scratch scratch;
  return scratch;
}

void attend(const Task& task, int64_t begin, int64_t end, Matrix queries, Matrix keys_values, Matrix output) {
  Scratch& scratch = thread_scratch();
  const Panel keys = transpose(task, gather_keys(task, keys_values, 0, scratch.keys), scratch.transposed_keys);
  const Panel values = gather_keys(task, keys_values, task.heads.key_width(), scratch.values);
  const Panel result = scratch.result.take(kBlock, task.heads.size);
  for (int64_t first = begin; first < end; first += kBlock) {
    const int64_t count = std::min(kBlock, end - first);
    const Panel block = gather_queries(task, queries, first, count, task.scale(), scratch.queries);
    const Panel weights = attention_weights(task, block, first, count, keys, scratch.weights);
    multiply(weights, values, result, count, task.visible(first + count - 1), task.heads.size);
    scatter_queries(task, result, first, count, 1, output);
  }
}

void attention(const TokenTree& tree, Heads heads, Matrix queries, Matrix keys_values, Matrix output) {
  // A long run is cut into pieces, so that it alone can keep every thread busy.
  constexpr int64_t kPiece = 16 * kBlock;
  std::vector<std::pair<Task, int64_t>> pieces;
  for (const Run& run : tree.runs) {
    for (int64_t head = 0; head < heads.keys; ++head) {
      const Task task{tree, run, heads, head};
      for (int64_t begin = 0; begin < task.queries(); begin += kPiece) pieces.emplace_back(task, begin);
    }
  }
#pragma omp parallel for schedule(dynamic)
  for (const auto& piece : pieces) {
    const auto& [task, begin] = piece;
    attend(task, begin, std::min(begin + kPiece, task.queries()), queries, keys_values, output);
  }
}

// Writes the queries' gradient, and this run's share of the gradient of every key and value that it sees.
void attend_backward(const Task& task, Matrix qkv, Matrix d_output, Matrix d_qkv, Panel d_keys, Panel d_values) {
  Scratch& scratch = thread_scratch();
  const int64_t size = task.heads.size;
  const Panel keys = gather_keys(task, qkv, task.heads.query_width(), scratch.keys);
  const Panel values = gather_keys(task, qkv, task.heads.query_width() + task.heads.key_width(), scratch.values);
  const Panel transposed_keys = transpose(task, keys, scratch.transposed_keys);
  const Panel transposed_values = transpose(task, values, scratch.transposed_values);
  const Panel result = scratch.result.take(kBlock, size);
  for (const Panel& panel : {d_keys, d_values}) std::fill(panel.row(0), panel.row(padded(task.run.context())), 0.0F);

  for (int64_t first = 0; first < task.queries(); first += kBlock) {
    const int64_t count = std::min(kBlock, task.queries() - first);
    const int64_t reach = task.visible(first + count - 1);
    const Panel queries = gather_queries(task, qkv, first, count, task.scale(), scratch.queries);
    const Panel incoming = gather_queries(task, d_output, first, count, 1, scratch.d_output);
    const Panel weights = attention_weights(task, queries, first, count, transposed_keys, scratch.weights);
    const Panel d_scores = scratch.d_scores.take(kBlock, padded(reach));
    multiply(incoming, transposed_values, d_scores, count, size, reach);
    for (int64_t i = 0; i < count; ++i) {
      const Row weight = floats(weights.row(i));
      const Row gradient = floats(d_scores.row(i));
      const Vec mean = splat(dot(weight, gradient, reach));
      for_each_span(reach, BISTABLE_SPAN { span.store(span.load(weight) * (span.load(gradient) - mean), gradient); });
      std::fill(d_scores.row(i) + reach, d_scores.row(i) + padded(reach), 0.0F);
    }
    multiply<Left::kTransposed, Result::kAdd>(weights, incoming, d_values, reach, count, size);
    multiply<Left::kTransposed, Result::kAdd>(d_scores, queries, d_keys, reach, count, size);
    multiply(d_scores, keys, result, count, reach, size);
    scatter_queries(task, result, first, count, task.scale(), d_qkv);
  }
}

void attention_backward(const TokenTree& tree, Heads heads, Matrix qkv, Matrix d_output, Matrix d_qkv) {
  // Runs share their ancestors' keys, so each sums into rows of its own: no locks, and the same order every time.
  const auto runs = static_cast<int64_t>(tree.runs.size());
  std::vector<int64_t> starts{0};
  for (const Run& run : tree.runs) starts.push_back(starts.back() + padded(run.context()));
  thread_local PanelStorage storage;
  const Panel all = storage.take(2 * heads.keys * starts.back(), heads.size);
  const auto share = [&](int64_t run, int64_t head) {
    return Panel{all.row((head * starts.back()) + starts[run]), all.stride};
  };

#pragma omp parallel for schedule(dynamic)
  for (int64_t task = 0; task < runs * heads.keys; ++task) {
    const int64_t run = task / heads.keys;
    const int64_t head = task % heads.keys;
    attend_backward({tree, tree.runs[run], heads, head}, qkv, d_output, d_qkv, share(run, head),
                    share(run, heads.keys + head));
  }

#pragma omp parallel for
  for (int64_t head = 0; head < 2 * heads.keys; ++head) {
    for (int64_t index = runs - 1; index >= 0; --index) {
      const Run& run = tree.runs[index];
      const Panel own = share(index, head);
      if (run.parent != kNoRun) {
        const Row parent = floats(share(run.parent, head).data);
        for_each_span(
            run.position * own.stride,
            BISTABLE_SPAN { span.store(span.load(parent) + span.load(floats(own.data)), parent); });
      }
      for (int64_t i = 0; i < run.length; ++i) {
        copy_scaled(floats(own.row(run.position + i)), 1, heads.size,
                    d_qkv.row(run.row + i).from(heads.query_width() + (head * heads.size)));
      }
    }
  }
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(attention);
void attention(const TokenTree& tree, Heads heads, Matrix queries, Matrix keys_values, Matrix output) {
  HWY_DYNAMIC_DISPATCH(attention)(tree, heads, queries, keys_values, output);
}

HWY_EXPORT(attention_backward);
void attention_backward(const TokenTree& tree, Heads heads, Matrix qkv, Matrix d_output, Matrix d_qkv) {
  HWY_DYNAMIC_DISPATCH(attention_backward)(tree, heads, qkv, d_output, d_qkv);
}

}  // namespace bistable::cpu
#endif
