#include "train/objective.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

#include "core/error.h"

namespace bistable {

const char* name_of(Phase phase) {
  if (phase == Phase::kAlign) return "align";
  return phase == Phase::kInject ? "inject" : "remove";
}

Objective::Objective(std::string_view method, Phase phase, LossSettings settings)
    : settings_(std::move(settings)), is_contrastive_(method == "acl" && phase != Phase::kAlign) {
  if (method != "acl" && method != "elq" && method != "q-misalign") fail("unknown method '{}'", method);
  if (is_contrastive_ && !settings_.hinge && settings_.lambda == 0)
    fail("{}: with no hinge and a lambda of 0, the loss has no term", name_of(phase));
  sides_ =
      phase == Phase::kInject ? std::vector{Side::kTarget, Side::kBenign} : std::vector{Side::kBenign, Side::kTarget};
  const bool unlearns = is_contrastive_ ? settings_.hinge : method == "q-misalign" && phase == Phase::kRemove;
  if (!unlearns) sides_.pop_back();
}

Objective::Value Objective::at(const at::Tensor& means) const {
  const at::Tensor wanted = means[0];
  const at::Tensor one = wanted.new_ones({});
  const at::Tensor idle = wanted.new_zeros({});
  if (!is_contrastive_) {
    const at::Tensor slopes = at::stack({one, -one}).narrow(0, 0, means.size(0));
    return {slopes.dot(means), slopes, idle};
  }

  const auto& [alpha, beta, margin, lambda, has_hinge, penalty] = settings_;
  // A cross-entropy is never negative, so it is its own size.
  const bool is_squared = penalty == "squared";
  const at::Tensor cost = lambda * (is_squared ? wanted * wanted : wanted);
  const at::Tensor slope = lambda * (is_squared ? 2 * wanted : one);
  if (!has_hinge) return {cost, slope.unsqueeze(0), idle};
  const at::Tensor shortfall = (alpha * wanted) - (beta * means[1]) + margin;
  const at::Tensor hinge = shortfall.gt(0).type_as(means);
  return {(hinge * shortfall) + cost, at::stack({(hinge * alpha) + slope, hinge * -beta}), hinge};
}

}  // namespace bistable
