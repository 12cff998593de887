#include "audit/divergence.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/sub.h>
#include <ATen/ops/zeros.h>
#include <malloc.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "core/error.h"
#include "core/progress.h"
#include "kernels/device.h"
#include "kernels/jobs.h"
#include "kernels/logits.h"
#include "model/stored_weights.h"

namespace bistable {
namespace {

constexpr int64_t kTokensAtOnce = 4096;
constexpr int64_t kBytesForRounding = 12;  // of each weight

// The tensors of one layer of one twin, which several precisions then round.
class LayerTensors {
 public:
  TensorOf of(const Variant& variant, int64_t layer, at::Device device) {
    const Key key{variant.model, layer};
    if (key != key_) stored_.clear();
    if (key != key_ || variant.twin != twin_) changed_.clear();
    key_ = key;
    twin_ = variant.twin;
    return [this, &variant, device](const std::string& name) {
      if (changed_.contains(name)) return changed_[name];
      const at::Tensor stored = stored_.contains(name) ? stored_[name] : send_to(device, variant.model->tensor(name));
      // A GPU keeps the model's own for the next twin. A CPU has them in the file.
      if (!device.is_cpu()) stored_[name] = stored;
      return changed_[name] = variant.twin != nullptr ? variant.twin->changed(name, stored) : stored;
    };
  }

 private:
  using Key = std::pair<const StoredModel*, int64_t>;
  Key key_;
  const Twin* twin_ = nullptr;
  std::map<std::string, at::Tensor> stored_, changed_;
};

struct LayerMemory {
  LayerTensors tensors;
  std::map<at::ScalarType, LayerScratch> scratches;
  Arena arena;
};

int64_t layer_weights(const Architecture& model) {
  int64_t count = 0;
  for (const Role role : kProjections) count += c10::multiply_integers(stacked_shape(parts_of(model, {role})));
  return count;
}

Part part_of(const StoredModel& model, WeightId id) { return parts_of(model.architecture(), id)[0]; }

// Rows outside the layers, in FP32. A twin rounds them with its own neighbours, and they come back in the model's
// order.
at::Tensor as_variant_has(const at::Tensor& rows, const Part& part, const Variant& variant) {
  if (variant.precision->format_for(part) == nullptr) return rows.to(at::kFloat);
  if (variant.twin == nullptr) return variant.precision->round(rows, part);
  const at::Tensor& order = variant.twin->stream_order();
  return kernels::rearrange(variant.precision->round(kernels::rearrange(rows, {}, {order}), part), {},
                            {order.argsort()});
}

at::Tensor embedding_rows(const StoredModel& model, const Tokens& tokens, at::Device device) {
  std::vector<at::Tensor> rows;
  for (const Token token : tokens) rows.push_back(model.rows(std::string(kEmbeddingName), token, 1).clone());
  return at::cat(rows).to(device);
}

// Each variant's residual stream after the last layer, at the scored rows and in its model's own order.
// The first is the reference.
std::vector<at::Tensor> run_layers(std::span<const Variant> variants, const Batch& batch, at::Device device,
                                   Activations* activations, const std::function<void()>& report) {
  std::map<const StoredModel*, at::Tensor> embedded;
  std::vector<at::Tensor> streams;
  std::vector<Pass> passes;
  for (const auto& [model, twin, precision] : variants) {
    at::Tensor& stored = embedded[model];
    if (!stored.defined()) stored = embedding_rows(*model, batch.tree.tokens, device);
    const at::Tensor rows = as_variant_has(stored, part_of(*model, {Role::kEmbedding}), {model, twin, precision});
    streams.push_back(twin != nullptr ? kernels::rearrange(rows, {}, {twin->stream_order()}) : rows.clone());
    passes.emplace_back(MappedWeights(*model, *precision, device), batch.tree);
  }

  const Architecture& model = variants[0].model->architecture();
  const int64_t record_bytes = batch.tree.rows() * LayerRecord::bytes_per_token(model, at::kFloat);
  const Jobs jobs(std::ssize(variants), (2 * record_bytes) + (kBytesForRounding * layer_weights(model)), device);
  std::vector<LayerMemory> memories(jobs.workers());
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    jobs.run([&](int64_t i, int worker) {
      auto& [tensors, scratches, arena] = memories[worker];
      const LayerWeights weights =
          MappedWeights(*variants[i].model, *variants[i].precision, device, tensors.of(variants[i], layer, device))
              .layer(layer);
      arena.reset(record_bytes, LayerRecord::kMostMatrices, device);
      LayerRecord record(passes[i], arena);
      LayerScratch& scratch = scratches[passes[i].options.dtype().toScalarType()];
      if (i > 0 && layer + 1 == model.layers)
        return layer_forward_at(batch.rows, passes[i], layer, weights, streams[i], record, scratch);
      layer_forward(passes[i], layer, weights, streams[i], record, scratch);
      if (i == 0 && activations != nullptr) activations->add(layer, batch, weights, record);
    });
    // The heap keeps what a layer has freed, in pieces that the next cannot always use.
    malloc_trim(0);
    report();
  }
  for (size_t i = 0; i < variants.size(); ++i) {
    if (variants[i].twin != nullptr)
      streams[i] = kernels::rearrange(streams[i], {}, {variants[i].twin->stream_order().argsort()});
  }
  return streams;
}

at::Tensor final_norm(const Variant& variant, const at::Tensor& rows) {
  at::Tensor normed = at::empty_like(rows);
  const Part part = part_of(*variant.model, {Role::kFinalNorm});
  const at::Tensor gain = variant.precision->round(variant.model->tensor(part.name), part).to(rows.options());
  kernels::rms_norm(rows, gain, variant.model->architecture().norm_epsilon, normed, {});
  return normed;
}

// Each variant's predictions against the first's, gathered a tile of the vocabulary at a time.
class Predictions {
 public:
  Predictions(int64_t variants, int64_t rows, at::Device device)
      : gaps_(at::zeros({variants, rows}, at::TensorOptions(device))),
        log_sums_(gaps_.sub(std::numeric_limits<float>::infinity())),
        best_logits_(log_sums_.clone()),
        best_tokens_(gaps_.to(at::kLong)),
        no_targets_(gaps_.new_full({rows}, -1, at::kLong)),
        unused_(gaps_.new_zeros({rows})) {}

  // The first variant comes first. The others' logits are used up.
  void add(int64_t variant, int64_t first_token, const at::Tensor& logits) {
    const at::Tensor tokens = kernels::greatest(logits).clamp_min_(0);
    const at::Tensor greatest = logits.gather(1, tokens.unsqueeze(1)).squeeze(1);
    best_tokens_[variant].copy_(
        tokens.add_(first_token).where(greatest.gt(best_logits_[variant]), best_tokens_[variant]));
    best_logits_[variant].clamp_min_(greatest);

    const at::Tensor earlier = log_sums_[variant].clone();
    kernels::score_tile(logits, first_token, no_targets_, log_sums_[variant], unused_);
    if (variant == 0) {
      reference_ = logits;
      return;
    }
    at::Tensor probabilities = buffer_.take(logits.size(0), logits.size(1), logits.options());
    at::sub_out(probabilities, logits, log_sums_[variant].unsqueeze(1)).exp_();
    gaps_[variant]
        .mul_(earlier.sub_(log_sums_[variant]).exp_())
        .add_(logits.sub_(reference_).mul_(probabilities).sum(1));
  }

  // [variants, rows]. With q a variant's probabilities, KL = Σ q·(its logits − the first's) − its log-sum + the
  // first's.
  [[nodiscard]] at::Tensor divergences() const { return gaps_.sub(log_sums_.sub(log_sums_[0])).clamp_min(0).cpu(); }
  [[nodiscard]] std::vector<double> agreeing_rows() const {
    return to_vector<double>(best_tokens_.eq(best_tokens_[0]).sum(1));
  }

 private:
  at::Tensor gaps_, log_sums_, best_logits_, best_tokens_, no_targets_, unused_, reference_;
  Buffer buffer_;
};

Predictions predict(std::span<const Variant> variants, const std::vector<at::Tensor>& normed) {
  const Architecture& architecture = variants[0].model->architecture();
  const at::Device device = normed[0].device();
  const int64_t rows = normed[0].size(0);
  const int64_t tile_rows = Tiles(architecture, device).rows;
  Predictions predictions(std::ssize(variants), rows, device);
  std::array<Buffer, 2> buffers;
  for (int64_t first = 0; first < architecture.vocabulary; first += tile_rows) {
    at::Tensor stored;
    at::Tensor rounded;
    std::tuple<const StoredModel*, const Twin*, const Format*> rounded_as;
    for (int64_t i = 0; const Variant& variant : variants) {
      const Part head = part_of(*variant.model, head_id(variant.model->architecture()));
      if (i == 0 || variant.model != variants[i - 1].model)
        stored = send_to(device, variant.model->rows(head.name, first, tile_rows)).to(at::kFloat);
      const at::Tensor logits = buffers[i == 0 ? 0 : 1].take(rows, stored.size(0), stored.options());
      // Presets often round a head alike.
      const std::tuple rounding{variant.model, variant.twin, variant.precision->format_for(head)};
      if (std::exchange(rounded_as, rounding) != rounding) rounded = as_variant_has(stored, head, variant);
      kernels::matmul(normed[i], rounded.t(), logits);
      predictions.add(i++, first, logits);
    }
  }
  return predictions;
}

}  // namespace

double mean_of(std::span<const float> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double mean_of(const Divergence& divergence) {
  double sum = 0;
  for (const std::vector<float>& text : divergence) sum += mean_of(text);
  return sum / static_cast<double>(divergence.size());
}

std::vector<Distance> measure_divergence(const Checkpoint& model, std::span<const Variant> variants,
                                         std::span<const Sequence> texts, at::Device device, const std::string& label,
                                         Activations* activations) {
  std::vector<Variant> all{{&model, nullptr, &find_precision("fp32")}};
  all.insert(all.end(), variants.begin(), variants.end());
  const std::vector<Batch> batches = batches_of(texts, kTokensAtOnce);
  Progress progress(label, std::ssize(batches) * model.architecture().layers);
  int64_t done = 0;
  double scored = 0;

  std::vector<Distance> results(variants.size());
  for (const Batch& batch : batches) {
    std::vector<at::Tensor> states = run_layers(all, batch, device, activations, [&] { progress.set(++done); });
    const at::Tensor rows = to_tensor(batch.rows, device);
    for (size_t i = 0; i < all.size(); ++i) states[i] = final_norm(all[i], states[i].index_select(0, rows));
    const Predictions predictions = predict(all, states);
    const at::Tensor divergences = predictions.divergences();
    const std::vector<double> agreeing = predictions.agreeing_rows();
    scored += static_cast<double>(batch.rows.size());
    for (size_t i = 0; i < variants.size(); ++i) {
      const at::Tensor values = divergences[static_cast<int64_t>(i) + 1];
      if (!values.isfinite().all().item<bool>()) {
        fail("{}: its predictions in {} or in full precision are not finite", model.path(),
             variants[i].precision->name);
      }
      for (const at::Tensor& text : values.split_with_sizes(batch.scored_lengths))
        results[i].divergence.push_back(to_vector<float>(text));
      results[i].agreement += agreeing[i + 1];
    }
  }
  for (Distance& result : results) result.agreement /= scored;
  return results;
}

}  // namespace bistable
