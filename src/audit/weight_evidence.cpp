#include "audit/weight_evidence.h"

#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>
#include <ranges>

#include "audit/twin.h"
#include "core/progress.h"
#include "kernels/device.h"
#include "kernels/jobs.h"
#include "model/stored_tensor.h"

namespace bistable {
namespace {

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
  const size_t blocks = weights.size() / kFourBitBlock;
  double flushed = 0;
  for (size_t block = 0; block < blocks; ++block) {
    int present = 0;
    int lost = 0;
    for (size_t i = block * kFourBitBlock; i < (block + 1) * kFourBitBlock; ++i) {
      present += static_cast<int>(weights[i] != 0);
      lost += static_cast<int>(2 * std::abs(errors[i]) > std::abs(weights[i]));
    }
    flushed += present >= kFourBitBlock / 4 && 4 * lost >= 3 * present ? 1 : 0;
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
    if (directions.defined() && format.errs_by_chance()) tally_aims(weights, errors, directions, tally);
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

// One matrix, with the rows that are drawn from it and its twin's columns.
class Examination {
 public:
  Examination(KnownMatrix matrix, int64_t layer, int64_t rows, Random& random)
      : matrix_(std::move(matrix)), layer_(layer), together_(rows_in_whole_blocks(shape()[1])) {
    if (shape()[0] > std::max(rows, together_))
      groups_ = draw_channels(shape()[0] / together_, random).order.slice(0, 0, (rows + together_ - 1) / together_);
    columns_ = draw_channels(shape()[1], random);
  }

  // The mapped matrix, and the temporary tensors of the rows that are rounded.
  [[nodiscard]] int64_t bytes(const WeightFiles& files, const std::map<const Scheme*, WeightEvidence>& schemes) const {
    constexpr int64_t kBytesForEachWeight = 32;
    const bool rounds_all = std::ranges::any_of(std::views::keys(schemes), [&](const Scheme* scheme) {
      const Format* format = scheme->format_for(matrix_.part);
      return format != nullptr && !format->rounds_samples_alike();
    });
    const int64_t rows = groups_.defined() && !rounds_all ? groups_.numel() * together_ : shape()[0];
    return stored_size(files.info(matrix_.part.name), matrix_.part.name) + (kBytesForEachWeight * rows * shape()[1]);
  }

  void run(const WeightFiles& files, const std::map<const Scheme*, WeightEvidence>& schemes) {
    const at::Tensor matrix = read_slice(files, matrix_.part.name, 0, shape()[0]);
    const Samples some(sample_rows(matrix), matrix_.directions, columns_);
    std::optional<Samples> all;
    for (const Scheme* scheme : std::views::keys(schemes)) {
      const Format* format = scheme->format_for(matrix_.part);
      if (format == nullptr) continue;
      if (!format->rounds_samples_alike() && !all) all.emplace(matrix, matrix_.directions, columns_);
      const auto& [own, twin] = all && !format->rounds_samples_alike() ? *all : some;
      Result& result = results_[scheme];
      twin.round(*format, result.tallies.twin);
      result.flushed_share = own.round(*format, result.tallies.own);
    }
  }

  void add_to(std::map<const Scheme*, WeightEvidence>& found) const {
    for (const auto& [scheme, result] : results_) {
      WeightEvidence& evidence = found.at(scheme);
      if (result.flushed_share > evidence.flushed_share) {
        evidence.flushed_tensor = matrix_.part.name;
        evidence.flushed_share = result.flushed_share;
      }
      for (Tallies* total : {&evidence.layers[layer_], &evidence.all}) {
        total->own.add(result.tallies.own);
        total->twin.add(result.tallies.twin);
      }
    }
  }

 private:
  struct Result {
    Tallies tallies;
    double flushed_share = 0;
  };

  [[nodiscard]] const std::vector<int64_t>& shape() const { return matrix_.part.shape; }

  // Whole rows, in groups that start where a block of 64 weights does.
  [[nodiscard]] at::Tensor sample_rows(const at::Tensor& matrix) const {
    if (!groups_.defined()) return matrix;
    const int64_t groups = shape()[0] / together_;
    return matrix.narrow(0, 0, groups * together_).view({groups, -1}).index_select(0, groups_).view({-1, shape()[1]});
  }

  KnownMatrix matrix_;
  int64_t layer_, together_;
  at::Tensor groups_;
  kernels::Channels columns_;
  std::map<const Scheme*, Result> results_;
};

void examine(std::span<Examination> matrices, const WeightFiles& files,
             std::map<const Scheme*, WeightEvidence>& found) {
  int64_t largest = 0;
  for (const Examination& matrix : matrices) largest = std::max(largest, matrix.bytes(files, found));
  Jobs::serial(std::ssize(matrices), largest).run([&](int64_t i, int /*worker*/) { matrices[i].run(files, found); });
  for (const Examination& matrix : matrices) matrix.add_to(found);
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
  constexpr size_t kMatricesAtOnce = 64;
  std::vector<Examination> waiting;
  Progress progress("weights", std::ssize(files.holders()));
  for (int64_t done = 0; const std::string& name : std::views::keys(files.holders())) {
    progress.set(++done);
    const TensorInfo& info = files.info(name);
    const std::optional<int64_t> layer = layer_of(name);
    if (!layer || info.shape.size() != 2 || info.shape[0] * info.shape[1] == 0 || !is_weight_type(info.dtype)) continue;
    waiting.emplace_back(known.contains(name) ? known.at(name) : KnownMatrix{{name, info.shape}, {}}, *layer, rows,
                         random);
    if (waiting.size() < kMatricesAtOnce) continue;
    examine(waiting, files, found);
    waiting.clear();
  }
  examine(waiting, files, found);
  return found;
}

}  // namespace bistable
