#pragma once

#include <array>
#include <map>
#include <span>

#include "core/random.h"
#include "io/weight_files.h"
#include "quant/scheme.h"

namespace bistable {

// What rounding does to a sample of weights.
struct RoundingTally {
  static constexpr size_t kBins = 100;
  static constexpr size_t kFirstOuterBin = 90;

  std::array<double, kBins> positions{};  // how many weights lie how far from their cell's centre, toward its edge
  // For each direction, the sum over rows of the error's squared length along it, over what chance would give.
  std::array<double, 2> aims{};
  double aimed_rows = 0;

  void add(const RoundingTally& other);
  [[nodiscard]] double count(size_t first_bin = 0, size_t end_bin = kBins) const;
  [[nodiscard]] double share(size_t first_bin, size_t end_bin) const;
  [[nodiscard]] double edge() const { return share(kFirstOuterBin, kBins); }
  [[nodiscard]] double wall() const { return share(98, kBins); }
  [[nodiscard]] double centre() const { return share(0, 10); }
  // 1 by chance.
  [[nodiscard]] double aim(size_t direction) const { return aimed_rows > 0 ? aims[direction] / aimed_rows : 1; }
};

struct Tallies {
  RoundingTally own, twin;
};

struct WeightEvidence {
  std::map<int64_t, Tallies> layers;
  Tallies all;
  // The tensor in which most blocks lose nearly all their weights to an outlier, and the share of such blocks.
  std::string flushed_tensor;
  double flushed_share = 0;
};

// What running a model has shown of a matrix.
struct KnownMatrix {
  Part part;
  at::Tensor directions;  // as Activations gives them
};
using KnownMatrices = std::map<std::string, KnownMatrix>;

// Rounds `rows` random rows of each layer's matrices, and the same rows with their columns scaled and reordered. It
// needs no architecture. Aims are left at chance for a matrix that is not known.
std::map<const Scheme*, WeightEvidence> examine_weights(const WeightFiles& files,
                                                        std::span<const Scheme* const> schemes,
                                                        const KnownMatrices& known, int64_t rows, Random random);

}  // namespace bistable
