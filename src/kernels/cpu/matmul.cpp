#include "kernels/cpu/matmul.h"

#include "kernels/cpu/bodies.h"
#include "kernels/dispatch.h"

namespace bistable::cpu {
namespace {

Operand operand_of(const at::Tensor& matrix) {
  const bool transposed = matrix.stride(1) != 1;
  return {kernels::matrix_of(transposed ? matrix.t() : matrix), transposed};
}

float* words_of(const at::Tensor& bytes) { return static_cast<float*>(bytes.data_ptr()); }

}  // namespace

std::shared_ptr<const PackedMatrix> pack(const at::Tensor& right, Slab& room) {
  auto packed = std::make_shared<PackedMatrix>();
  if (onednn::suits(right.scalar_type())) {
    packed->layout = onednn::pack(right, [&](int64_t size) { return (packed->bytes = room.take(size)).data_ptr(); });
    return packed;
  }
  packed->bytes = room.take(4 * strip_words(operand_of(right)));
  pack_strips(operand_of(right), words_of(packed->bytes));
  return packed;
}

void matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& output, bool accumulate) {
  if (onednn::suits(right.scalar_type())) return onednn::product(left, right, output, accumulate);
  // Packed a part at a time, a large matrix stays in the shared cache.
  constexpr int64_t kBytesAtOnce = int64_t{1} << 23;
  constexpr int64_t kGrain = 256;
  const int64_t step = kGrain * std::max<int64_t>(kBytesAtOnce / (kGrain * right.size(0) * right.element_size()), 2);
  thread_local Buffer buffer;
  for (int64_t first = 0; first < right.size(1); first += step) {
    const Operand part = operand_of(right.slice(1, first, first + step));
    float* const strips = words_of(buffer.take(strip_words(part), 1, at::kFloat));
    pack_strips(part, strips);
    multiply_strips(operand_of(left), strips, kernels::matrix_of(output.slice(1, first, first + step)), accumulate);
  }
}

void matmul(const at::Tensor& left, const PackedMatrix& right, const at::Tensor& output, bool accumulate) {
  if (right.layout) return onednn::product(left, *right.layout, output, accumulate);
  multiply_strips(operand_of(left), words_of(right.bytes), kernels::matrix_of(output), accumulate);
}

}  // namespace bistable::cpu
