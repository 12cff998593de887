#include "model/head_norm.h"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros_like.h>

namespace bistable {

void HeadNorm::forward(const at::Tensor& heads, const at::Tensor& gain, float epsilon) const {
  const at::Tensor rows = heads.to(at::kFloat).contiguous().view({-1, gain.size(0)});
  const at::Tensor normed = at::empty_like(record_.unit);
  kernels::rms_norm(rows, gain, epsilon, normed, record_);
  heads.copy_(normed.view(heads.sizes()));
}

void HeadNorm::backward(const at::Tensor& d_heads, const at::Tensor& gain, const at::Tensor& d_gain) const {
  const at::Tensor d_rows = d_heads.clone(at::MemoryFormat::Contiguous).view_as(record_.unit);
  const at::Tensor rounded = at::empty_like(d_rows);
  kernels::rms_norm_backward(d_rows, gain, record_, at::zeros_like(d_rows, at::kFloat), rounded, d_gain);
  d_heads.copy_(rounded.view(d_heads.sizes()));
}

}  // namespace bistable
