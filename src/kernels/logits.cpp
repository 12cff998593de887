#include "kernels/logits.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>

#include "kernels/cpu/bodies.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {
namespace {

at::Tensor is_target(const at::Tensor& logits, int64_t first_token, const at::Tensor& targets) {
  return at::arange(first_token, first_token + logits.size(1), targets.options()) == targets.unsqueeze(1);
}

}  // namespace

void score_tile(const at::Tensor& logits, int64_t first_token, const at::Tensor& targets, const at::Tensor& log_sums,
                const at::Tensor& target_logits) {
  if (is_tuned(logits)) {
    return cpu::score_tile(matrix_of(logits), first_token, targets.const_data_ptr<int64_t>(),
                           log_sums.data_ptr<float>(), target_logits.data_ptr<float>());
  }
  if (takes_gpu_body(logits, Kernel::kLogits))
    return run(logits, gpu::ScoreTile{matrix_of(logits), first_token, targets.const_data_ptr<int64_t>(),
                                      log_sums.data_ptr<float>(), target_logits.data_ptr<float>()});
  const at::Tensor chosen = is_target(logits, first_token, targets);
  log_sums.copy_(log_sums.logaddexp(logits.logsumexp(1)));
  target_logits.copy_((logits * chosen).sum(1).where(chosen.any(1), target_logits));
}

void softmax_gradient(const at::Tensor& logits, int64_t first_token, const at::Tensor& targets,
                      const at::Tensor& log_sums, const at::Tensor& weights, const at::Tensor& d_logits) {
  if (is_tuned(logits)) {
    return cpu::softmax_gradient(matrix_of(logits), first_token, targets.const_data_ptr<int64_t>(),
                                 log_sums.const_data_ptr<float>(), weights.const_data_ptr<float>(),
                                 matrix_of(d_logits));
  }
  if (takes_gpu_body(logits, Kernel::kLogits))
    return run(logits, gpu::SoftmaxGradient{matrix_of(logits), matrix_of(d_logits), first_token,
                                            targets.const_data_ptr<int64_t>(), log_sums.const_data_ptr<float>(),
                                            weights.const_data_ptr<float>()});
  const at::Tensor probabilities = (logits - log_sums.unsqueeze(1)).exp();
  d_logits.copy_((probabilities - is_target(logits, first_token, targets).to(at::kFloat)) * weights.unsqueeze(1));
}

at::Tensor greatest(const at::Tensor& logits) {
  if (!is_tuned(logits)) return logits.argmax(1).where(logits.isfinite().all(1), -1);
  at::Tensor tokens = logits.new_empty({logits.size(0)}, at::kLong);
  cpu::greatest(matrix_of(logits), tokens.data_ptr<int64_t>());
  return tokens;
}

}  // namespace bistable::kernels
