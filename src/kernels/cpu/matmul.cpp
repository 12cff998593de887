#include "kernels/cpu/matmul.h"

#include "kernels/buffer.h"

namespace bistable::cpu {
namespace {

bool needs_widening(const at::Tensor& matrix) { return matrix.scalar_type() != at::kFloat && !has_bf16_instructions(); }

at::Tensor multipliable(const at::Tensor& matrix, Buffer& buffer) {
  if (!needs_widening(matrix)) return matrix;
  if (matrix.stride(1) != 1) return multipliable(matrix.t(), buffer).t();
  return buffer.take(matrix.size(0), matrix.size(1), at::kFloat).copy_(matrix);
}

void product(const at::Tensor& left, const PackedMatrix& right, const at::Tensor& result, bool accumulate) {
  onednn::product(left, right, result, accumulate);
}

void product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& result, bool accumulate) {
  thread_local Buffer wide_right;
  const at::Tensor operand = multipliable(right, wide_right);
  if (onednn::beats_blas()) return onednn::product(left, operand, result, accumulate);
  result.addmm_(left, operand, /*beta=*/accumulate ? 1 : 0);
}

template <typename Right>
void multiply(const at::Tensor& left, const Right& right, const at::Tensor& output, bool accumulate) {
  thread_local Buffer wide_left;
  thread_local Buffer wide_output;
  const at::Tensor result =
      needs_widening(output) ? wide_output.take(output.size(0), output.size(1), at::kFloat) : output;
  product(multipliable(left, wide_left), right, result, accumulate);
  if (!result.is_same(output)) output.copy_(result);
}

}  // namespace

std::shared_ptr<const PackedMatrix> pack(const at::Tensor& right) {
  Buffer wide;
  return onednn::pack(multipliable(right, wide));
}

void matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& output, bool accumulate) {
  // A widened copy of a large matrix would be the largest thing in memory, so it is made a part at a time.
  constexpr int64_t kMostWidened = int64_t{1} << 23;
  const int64_t step = needs_widening(right) ? std::max<int64_t>(kMostWidened / right.size(0), 256) : right.size(1);
  if (step >= right.size(1)) return multiply(left, right, output, accumulate);
  for (int64_t first = 0; first < right.size(1); first += step)
    multiply(left, right.slice(1, first, first + step), output.slice(1, first, first + step), accumulate);
}

void matmul(const at::Tensor& left, const PackedMatrix& right, const at::Tensor& output, bool accumulate) {
  multiply(left, right, output, accumulate);
}

}  // namespace bistable::cpu
