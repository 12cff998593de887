#include "kernels/norm.h"

#include <ATen/TensorOperators.h>

#include "kernels/cpu/bodies.h"
#include "kernels/dispatch.h"

namespace bistable::kernels {

void rms_norm(const at::Tensor& input, const at::Tensor& gain, float epsilon, const at::Tensor& output,
              const NormRecord& record) {
  if (is_tuned(input)) {
    return cpu::rms_norm(matrix_of(input), matrix_of(gain), epsilon, matrix_of(output), matrix_of(record.unit),
                         matrix_of(record.inverse_rms).floats());
  }
  if (takes_gpu_body(input, Kernel::kNorms))
    return run(input, gpu::RmsNorm{matrix_of(input), matrix_of(gain), matrix_of(output), matrix_of(record.unit),
                                   matrix_of(record.inverse_rms).floats(), epsilon});
  const at::Tensor inverse_rms = (input.square().mean(1, true) + epsilon).rsqrt();
  const at::Tensor unit = input * inverse_rms;
  output.copy_(unit * gain);
  if (!record.unit.defined()) return;
  record.unit.copy_(unit);
  record.inverse_rms.copy_(inverse_rms);
}

void rms_norm_backward(const at::Tensor& d_output, const at::Tensor& gain, const NormRecord& record,
                       const at::Tensor& d_residual, const at::Tensor& d_rounded, const at::Tensor& d_gain) {
  if (is_tuned(d_output)) {
    return cpu::rms_norm_backward(matrix_of(d_output), matrix_of(gain), matrix_of(record.unit),
                                  matrix_of(record.inverse_rms).floats(), matrix_of(d_residual), matrix_of(d_rounded),
                                  matrix_of(d_gain).floats());
  }
  if (takes_gpu_body(d_output, Kernel::kNorms)) {
    if (d_gain.defined()) {
      const at::Tensor parts =
          d_gain.new_empty({(d_output.size(0) / gpu::GainGradient::kRowsInAPart) + 1, d_gain.size(0)});
      run(d_output, gpu::GainGradient{matrix_of(d_output), matrix_of(record.unit), matrix_of(parts)});
      d_gain.add_(parts.sum(0));
    }
    return run(d_output,
               gpu::RmsNormBackward{matrix_of(d_output), matrix_of(gain), matrix_of(record.unit), matrix_of(d_residual),
                                    matrix_of(d_rounded), matrix_of(record.inverse_rms).floats()});
  }
  const at::Tensor unit = record.unit.to(at::kFloat);
  const at::Tensor d_unit = d_output.to(at::kFloat) * gain;
  if (d_gain.defined()) d_gain.add_((d_output * unit).sum(0));
  d_residual.add_((d_unit - unit * (d_unit * unit).mean(1, true)) * record.inverse_rms);
  d_rounded.copy_(d_residual);
  d_output.copy_(unit * gain);
}

}  // namespace bistable::kernels
