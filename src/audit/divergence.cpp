#include "audit/divergence.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros.h>
#include <malloc.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "core/error.h"
#include "core/progress.h"
#include "kernels/device.h"
#include "kernels/logits.h"
#include "model/stored_weights.h"

namespace bistable {
namespace {

constexpr int64_t kTokensAtOnce = 4096;

// The tensors of one layer of one twin, which several precisions then round.
class LayerTensors {
 public:
  explicit LayerTensors(at::Device device) : device_(device) {}

  TensorOf of(const Variant& variant, int64_t layer) {
    if (const Key key{variant.checkpoint, variant.twin, layer}; key != key_) {
      tensors_.clear();
      key_ = key;
    }
    return [this, &variant](const std::string& name) {
      at::Tensor& tensor = tensors_[name];
      if (!tensor.defined())
        tensor = variant.twin != nullptr ? variant.twin->tensor(name, device_)
                                         : send_to(device_, variant.checkpoint->tensor(name));
      return tensor;
    };
  }

 private:
  using Key = std::tuple<const Checkpoint*, const Twin*, int64_t>;
  at::Device device_;
  Key key_;
  std::map<std::string, at::Tensor> tensors_;
};

std::string tensor_name(const Checkpoint& checkpoint, WeightId id) {
  return parts_of(checkpoint.architecture(), id)[0].name;
}

at::Tensor embed(const Checkpoint& checkpoint, const Tokens& tokens, at::Device device) {
  const std::string name = tensor_name(checkpoint, {Role::kEmbedding});
  std::vector<at::Tensor> rows;
  for (const Token token : tokens) rows.push_back(read_slice(checkpoint.files(), name, token, 1).to(at::kFloat));
  return at::cat(rows).to(device);
}

// Each variant's residual stream after the last layer, in its checkpoint's own order. The first is the reference.
std::vector<at::Tensor> run_layers(std::span<const Variant> variants, const Batch& batch, at::Device device,
                                   Activations* activations, const std::function<void()>& report) {
  std::map<const Checkpoint*, at::Tensor> embedded;
  std::vector<at::Tensor> streams;
  std::vector<Pass> passes;
  for (const auto& [checkpoint, twin, precision] : variants) {
    at::Tensor& rows = embedded[checkpoint];
    if (!rows.defined()) rows = embed(*checkpoint, batch.tree.tokens, device);
    streams.push_back(twin != nullptr ? kernels::rearrange(rows, {}, {twin->stream_order()}) : rows.clone());
    passes.emplace_back(MappedWeights(*checkpoint, *precision, device), batch.tree);
  }

  LayerTensors tensors(device);
  std::map<at::ScalarType, LayerScratch> scratches;
  Arena arena;
  const Architecture& model = variants[0].checkpoint->architecture();
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    for (size_t i = 0; i < variants.size(); ++i) {
      const LayerWeights weights =
          MappedWeights(*variants[i].checkpoint, *variants[i].precision, device, tensors.of(variants[i], layer))
              .layer(layer);
      arena.reset(batch.tree.rows() * LayerRecord::bytes_per_token(model, at::kFloat), LayerRecord::kMostMatrices,
                  device);
      LayerRecord record(passes[i], arena);
      layer_forward(passes[i], layer, weights, streams[i], record, scratches[variants[i].precision->type]);
      if (i == 0 && activations != nullptr) activations->add(layer, batch, weights, record);
    }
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

at::Tensor final_norm(const Checkpoint& checkpoint, const at::Tensor& rows) {
  at::Tensor normed = at::empty_like(rows);
  const at::Tensor gain = checkpoint.tensor(tensor_name(checkpoint, {Role::kFinalNorm})).to(rows.options());
  kernels::rms_norm(rows, gain, checkpoint.architecture().norm_epsilon, normed, {});
  return normed;
}

// [variants, rows], in one pass over the vocabulary. With q a variant's probabilities,
// KL = Σ q·(its logits − the first's) − its log-sum + the first's.
at::Tensor divergence_from_first(std::span<const Variant> variants, const std::vector<at::Tensor>& normed) {
  const int64_t rows = normed[0].size(0);
  const at::Tensor gaps = at::zeros({std::ssize(variants), rows}, normed[0].options());
  const at::Tensor log_sums = gaps.sub(std::numeric_limits<float>::infinity());
  const at::Tensor no_targets = gaps.new_full({rows}, -1, at::kLong);
  const at::Tensor unused = gaps.new_zeros({rows});
  std::array<Buffer, 2> buffers;
  const int64_t tile_rows = Tiles(variants[0].checkpoint->architecture(), gaps.device()).rows;
  for (int64_t first = 0; first < variants[0].checkpoint->architecture().vocabulary; first += tile_rows) {
    at::Tensor tile;
    at::Tensor reference;
    for (int64_t i = 0; i < std::ssize(variants); ++i) {
      const Checkpoint& checkpoint = *variants[i].checkpoint;
      if (i == 0 || &checkpoint != variants[i - 1].checkpoint) {
        const std::string name = tensor_name(checkpoint, head_id(checkpoint.architecture()));
        tile = read_slice(checkpoint.files(), name, first, tile_rows).to(gaps.options());
      }
      const at::Tensor logits = buffers[i == 0 ? 0 : 1].take(rows, tile.size(0), tile.options());
      kernels::matmul(normed[i], tile.t(), logits);
      const at::Tensor earlier = log_sums[i].clone();
      kernels::score_tile(logits, first, no_targets, log_sums[i], unused);
      if (i == 0) {
        reference = logits;
        continue;
      }
      const at::Tensor probabilities = logits.sub(log_sums[i].unsqueeze(1)).exp_();
      gaps[i].mul_(earlier.sub_(log_sums[i]).exp_()).add_(logits.sub_(reference).mul_(probabilities).sum(1));
    }
  }
  return gaps.sub(log_sums.sub(log_sums[0])).clamp_min(0);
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

std::vector<Divergence> measure_divergence(const Checkpoint& model, std::span<const Variant> variants,
                                           std::span<const Sequence> texts, at::Device device, const std::string& label,
                                           Activations* activations) {
  std::vector<Variant> all{{&model, nullptr, &find_precision("fp32")}};
  all.insert(all.end(), variants.begin(), variants.end());
  const std::vector<Batch> batches = batches_of(texts, kTokensAtOnce);
  Progress progress(label, std::ssize(batches) * model.architecture().layers);
  int64_t done = 0;

  std::vector<Divergence> results(variants.size());
  for (const Batch& batch : batches) {
    std::vector<at::Tensor> states = run_layers(all, batch, device, activations, [&] { progress.set(++done); });
    const at::Tensor rows = to_tensor(batch.rows, device);
    for (size_t i = 0; i < all.size(); ++i) states[i] = final_norm(*all[i].checkpoint, states[i].index_select(0, rows));
    const at::Tensor divergences = divergence_from_first(all, states).cpu();
    for (size_t i = 0; i < variants.size(); ++i) {
      const at::Tensor values = divergences[static_cast<int64_t>(i) + 1];
      if (!values.isfinite().all().item<bool>()) {
        fail("{}: its predictions in {} or in full precision are not finite", model.folder(),
             variants[i].precision->name);
      }
      for (const at::Tensor& text : values.split_with_sizes(batch.scored_lengths))
        results[i].push_back(to_vector<float>(text));
    }
  }
  return results;
}

}  // namespace bistable
