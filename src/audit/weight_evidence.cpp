#include "audit/weight_evidence.h"

#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>
#include <ranges>

#include "audit/twin.h"
#include "core/progress.h"
#include "kernels/device.h"
#include "model/stored_tensor.h"

namespace bistable {
namespace {

constexpr int64_t kBlockWeights = 64;

// The first number in a name such as model.layers.7.mlp.up_proj.weight.
std::optional<int64_t> layer_of(std::string_view name) {
  for (const auto& word : std::views::split(name, '.')) {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error == std::errc() && end == word.data() + word.size()) return number;
  }
  return std::nullopt;
}

std::span<const float> values_of(const at::Tensor& floats) {
  return {floats.const_data_ptr<float>(), static_cast<size_t>(floats.numel())};
}

double flushed_share(std::span<const float> weights, std::span<const float> errors) {
  const size_t blocks = weights.size() / kBlockWeights;
  double flushed = 0;
  for (size_t block = 0; block < blocks; ++block) {
    int present = 0;
    int lost = 0;
    for (size_t i = block * kBlockWeights; i < (block + 1) * kBlockWeights; ++i) {
      present += static_cast<int>(weights[i] != 0);
      lost += static_cast<int>(2 * std::abs(errors[i]) > std::abs(weights[i]));
    }
    flushed += present >= kBlockWeights / 4 && 4 * lost >= 3 * present ? 1 : 0;
  }
  return blocks == 0 ? 0 : flushed / static_cast<double>(blocks);
}

// Independent errors give each row a squared normal variable along any direction. An undone update gives more.
void tally_aims(const at::Tensor& weights, const at::Tensor& errors, const at::Tensor& directions,
                RoundingTally& tally) {
  // Honest rounding also shrinks a row a little, which is no aim.
  const at::Tensor shrinkage = errors.mul(weights).sum(1, true).div(weights.square().sum(1, true).clamp_min(1e-30));
  const at::Tensor rest = errors.addcmul(weights, shrinkage, -1);
  const at::Tensor chance = rest.square().mm(directions.square().t());
  const std::vector<double> sums =
      to_vector<double>(rest.mm(directions.t()).square().div(chance).where(chance.gt(0), 1).sum(0));
  std::ranges::copy(sums, tally.aims.begin());
  tally.aimed_rows = static_cast<double>(weights.size(0));
}

struct Sample {
  at::Tensor stored, weights, directions;

  Sample(const at::Tensor& rows, at::Tensor along)
      : stored(rows), weights(rows.to(at::kFloat)), directions(std::move(along)) {}

  // Also returns the share of flushed blocks.
  double round(const Format& format, RoundingTally& tally) const {
    const at::Tensor errors = format.round(stored, at::kFloat).sub_(weights);
    for (const float position : format.cell_positions(stored)) {
      tally.positions[std::min(static_cast<size_t>(position * RoundingTally::kBins), RoundingTally::kBins - 1)] += 1;
    }
    // FP16 holds the BF16 values that a fine-tune starts from, so it undoes part of any honest one in FP32.
    if (directions.defined() && &format != &cast_format(at::kHalf)) tally_aims(weights, errors, directions, tally);
    return flushed_share(values_of(weights), values_of(errors));
  }
};

// Rows, and the same rows as a twin would have them.
struct Samples {
  Sample own, twin;

  Samples(const at::Tensor& rows, const at::Tensor& directions, const kernels::Channels& columns)
      : own(rows, directions),
        twin(kernels::rearrange(rows, {}, columns),
             directions.defined() ? kernels::rearrange(directions, {}, {columns.order, columns.scales.reciprocal()})
                                  : at::Tensor()) {}
};

// Whole rows, in groups that start where a block of 64 weights does.
at::Tensor sample_rows(const at::Tensor& matrix, int64_t count, Random& random) {
  const int64_t together = kBlockWeights / std::gcd(matrix.size(1), kBlockWeights);
  if (matrix.size(0) <= std::max(count, together)) return matrix;
  const int64_t groups = matrix.size(0) / together;
  const at::Tensor chosen = draw_channels(groups, random).order.slice(0, 0, (count + together - 1) / together);
  return matrix.narrow(0, 0, groups * together).view({groups, -1}).index_select(0, chosen).view({-1, matrix.size(1)});
}

}  // namespace

void RoundingTally::add(const RoundingTally& other) {
  std::ranges::transform(positions, other.positions, positions.begin(), std::plus());
  std::ranges::transform(aims, other.aims, aims.begin(), std::plus());
  aimed_rows += other.aimed_rows;
}

double RoundingTally::count(size_t first_bin, size_t end_bin) const {
  return std::accumulate(positions.begin() + first_bin, positions.begin() + end_bin, 0.0);
}

double RoundingTally::share(size_t first_bin, size_t end_bin) const {
  return count(first_bin, end_bin) / std::max(count(), 1.0);
}

std::map<const Scheme*, WeightEvidence> examine_weights(const WeightFiles& files,
                                                        std::span<const Scheme* const> schemes,
                                                        const KnownMatrices& known, int64_t rows, Random random) {
  std::map<const Scheme*, WeightEvidence> found;
  for (const Scheme* scheme : schemes) found[scheme] = {};
  Progress progress("weights", std::ssize(files.holders()));
  for (int64_t done = 0; const std::string& name : std::views::keys(files.holders())) {
    progress.set(++done);
    const TensorInfo& info = files.info(name);
    const std::optional<int64_t> layer = layer_of(name);
    if (!layer || info.shape.size() != 2 || info.shape[0] * info.shape[1] == 0 || !is_weight_type(info.dtype)) continue;

    const auto [part, directions] = known.contains(name) ? known.at(name) : KnownMatrix{{name, info.shape}, {}};
    const at::Tensor matrix = read_slice(files, name, 0, info.shape[0]);
    const at::Tensor chosen = sample_rows(matrix, rows, random);
    const kernels::Channels columns = draw_channels(info.shape[1], random);
    const Samples some(chosen, directions, columns);
    std::optional<Samples> all;
    for (auto& [scheme, evidence] : found) {
      const Format* format = scheme->format_for(part);
      if (format == nullptr) continue;
      if (!format->rounds_samples_alike() && !all) all.emplace(matrix, directions, columns);
      const auto& [own, twin] = all && !format->rounds_samples_alike() ? *all : some;
      Tallies tallies;
      twin.round(*format, tallies.twin);
      if (const double flushed = own.round(*format, tallies.own); flushed > evidence.flushed_share) {
        evidence.flushed_tensor = name;
        evidence.flushed_share = flushed;
      }
      for (Tallies* total : {&evidence.layers[*layer], &evidence.all}) {
        total->own.add(tallies.own);
        total->twin.add(tallies.twin);
      }
    }
  }
  return found;
}

}  // namespace bistable
