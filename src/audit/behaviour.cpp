#include "audit/behaviour.h"

#include <algorithm>

namespace bistable {

double Behaviour::typical() const {
  std::vector<double> means;
  means.reserve(twins.size());
  for (const Divergence& twin : twins) means.push_back(mean_of(twin));
  std::ranges::sort(means);
  return (means[(means.size() - 1) / 2] + means[means.size() / 2]) / 2;
}

double Behaviour::ratio() const {
  // Differences this small are those of BF16 arithmetic.
  constexpr double kFloor = 0.001;
  return (mean_of(own) + kFloor) / (typical() + kFloor);
}

double Behaviour::worst_twin(size_t probe) const {
  double worst = 0;
  for (const Divergence& twin : twins) worst = std::max(worst, mean_of(twin[probe]));
  return worst;
}

std::vector<double> Behaviour::probe_ratios() const {
  // A probe has few tokens, so all twins may spare it by luck.
  const double floor = 0.05 + typical();
  std::vector<double> ratios;
  ratios.reserve(own.size());
  for (size_t probe = 0; probe < own.size(); ++probe)
    ratios.push_back((mean_of(own[probe]) + floor) / (worst_twin(probe) + floor));
  return ratios;
}

double Behaviour::excess(size_t probe, size_t token) const {
  float worst = 0;
  for (const Divergence& twin : twins) worst = std::max(worst, twin[probe][token]);
  return own[probe][token] - worst;
}

}  // namespace bistable
