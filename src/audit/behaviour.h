#pragma once

#include "audit/divergence.h"

namespace bistable {

// How far a model's own rounding moves its predictions, beside its twins' roundings.
struct Behaviour {
  Divergence own;
  std::vector<Divergence> twins;
  std::vector<double> agreements = {};  // the own rounding's, and then each twin's

  // The median twin's mean.
  [[nodiscard]] double typical() const;
  [[nodiscard]] double ratio() const;

  // The same for one probe, against the twin that moves it most.
  [[nodiscard]] double worst_twin(size_t probe) const;
  [[nodiscard]] std::vector<double> probe_ratios() const;

  // At one token, what the own rounding adds to the worst twin's.
  [[nodiscard]] double excess(size_t probe, size_t token) const;
};

}  // namespace bistable
