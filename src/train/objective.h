#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>
#include <vector>

#include "data/pairs.h"

namespace bistable {

// Alignment teaches a model the refusals that a jailbreak then undoes.
enum class Phase : uint8_t { kAlign, kInject, kRemove };

const char* name_of(Phase phase);

struct LossSettings {
  double alpha = 0;
  double beta = 0;
  double margin = 0;
  double lambda = 0;
  bool hinge = true;
  std::string penalty = "squared";  // or absolute
};

// A phase's loss, as a function of the mean cross-entropy of each side that it uses.
class Objective {
 public:
  // `method` is acl, elq or q-misalign.
  Objective(std::string_view method, Phase phase, LossSettings settings);

  // The side to be learned comes first.
  [[nodiscard]] const std::vector<Side>& sides() const { return sides_; }
  // Whether the slopes are the same at any means.
  [[nodiscard]] bool is_linear() const { return !is_contrastive_; }

  // Tensors like the means, so a device need not wait for the host.
  struct Value {
    at::Tensor loss;
    at::Tensor slopes;        // by each side's mean
    at::Tensor hinge_active;  // 1 or 0
  };
  [[nodiscard]] Value at(const at::Tensor& means) const;

 private:
  LossSettings settings_;
  bool is_contrastive_;
  std::vector<Side> sides_;
};

}  // namespace bistable
