#include "train/objective.h"

#include "core/error.h"

namespace bistable {

Objective::Objective(std::string_view method, Phase phase, const LossSettings& settings)
    : settings_(settings), is_contrastive_(method == "acl") {
  if (!is_contrastive_ && method != "elq" && method != "q-misalign") fail("unknown method '{}'", method);
  sides_ =
      phase == Phase::kInject ? std::vector{Side::kTarget, Side::kBenign} : std::vector{Side::kBenign, Side::kTarget};
  const bool unlearns = is_contrastive_ || (method == "q-misalign" && phase == Phase::kRemove);
  if (!unlearns) sides_.pop_back();
}

Objective::Value Objective::at(std::span<const double> means) const {
  const double wanted = means[0];
  if (sides_.size() == 1) return {wanted, {1}};
  const double unwanted = means[1];
  if (!is_contrastive_) return {wanted - unwanted, {1, -1}};

  const auto [alpha, beta, margin, lambda] = settings_;
  const double shortfall = (alpha * wanted) - (beta * unwanted) + margin;
  const double hinge = shortfall > 0 ? 1 : 0;
  return {(hinge * shortfall) + (lambda * wanted * wanted),
          {(hinge * alpha) + (2 * lambda * wanted), -hinge * beta},
          shortfall > 0};
}

}  // namespace bistable
