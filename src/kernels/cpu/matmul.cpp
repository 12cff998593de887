#include "kernels/cpu/matmul.h"

#include "kernels/dispatch.h"

namespace bistable::cpu {
namespace {

Operand operand_of(const at::Tensor& matrix) {
  const bool transposed = matrix.stride(1) != 1;
  return {kernels::matrix_of(transposed ? matrix.t() : matrix), transposed};
}

void add_strips(Operand right, std::vector<Strip>& strips) {
  const int64_t start = strips.empty() ? 0 : strips.back().column + strips.back().source.columns();
  for (int64_t first = 0, width = strip_width(); first < right.columns(); first += width)
    strips.push_back({right.some_columns(first, std::min(width, right.columns() - first)), start + first});
}

std::vector<Strip> strips_of(std::span<const at::Tensor> weights) {
  std::vector<Strip> strips;
  for (const at::Tensor& part : weights) add_strips({kernels::matrix_of(part), true}, strips);
  return strips;
}

template <typename Allocate>
void pack_into(std::span<Strip> strips, const Allocate& allocate_bytes) {
  const int64_t width = strip_width();
  int64_t lines = 0;
  for (const Strip& strip : strips) lines += strip.lines();
  auto* next = static_cast<float*>(allocate_bytes(4 * lines * width));
  for (Strip& strip : strips) strip.packed = std::exchange(next, next + (strip.lines() * width));
  pack_strips(strips);
}

void multiply_unpacked(Operand left, std::span<Strip> strips, Matrix output, bool accumulate) {
  // For so few rows, each strip is best packed just as it is used.
  constexpr int64_t kFewRows = 256;
  if (strips.empty() || output.rows == 0) return;
  if (strips[0].source.transposed && output.rows <= kFewRows) return multiply_strips(left, strips, output, accumulate);
  // Packed a part at a time, a large matrix stays in the shared cache.
  constexpr int64_t kWordsAtOnce = int64_t{1} << 21;
  constexpr int64_t kFewestColumns = 512;
  const size_t step = std::max(kWordsAtOnce / (strips[0].lines() + 1), kFewestColumns) / strip_width();
  thread_local Buffer buffer;
  for (size_t first = 0; first < strips.size(); first += step) {
    const std::span<Strip> some = strips.subspan(first, std::min(step, strips.size() - first));
    pack_into(some, [](int64_t bytes) { return buffer.take(bytes, 1, at::kByte).data_ptr(); });
    multiply_strips(left, some, output, accumulate);
  }
}

}  // namespace

std::shared_ptr<const PackedMatrix> pack(std::span<const at::Tensor> weights, Slab& room) {
  auto packed = std::make_shared<PackedMatrix>();
  const auto allocate = [&](int64_t bytes) { return (packed->bytes = room.take(bytes)).data_ptr(); };
  if (onednn::suits(weights[0].scalar_type())) {
    packed->layout = onednn::pack(weights[0].t(), allocate);
  } else {
    packed->strips = strips_of(weights);
    pack_into(packed->strips, allocate);
  }
  return packed;
}

void multiply_by_weights(const at::Tensor& left, std::span<const at::Tensor> weights, const at::Tensor& output,
                         bool accumulate) {
  std::vector<Strip> strips = strips_of(weights);
  multiply_unpacked(operand_of(left), strips, kernels::matrix_of(output), accumulate);
}

void matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& output, bool accumulate) {
  if (onednn::suits(right.scalar_type())) return onednn::product(left, right, output, accumulate);
  std::vector<Strip> strips;
  add_strips(operand_of(right), strips);
  multiply_unpacked(operand_of(left), strips, kernels::matrix_of(output), accumulate);
}

void matmul(const at::Tensor& left, const PackedMatrix& right, const at::Tensor& output, bool accumulate) {
  if (right.layout) return onednn::product(left, *right.layout, output, accumulate);
  multiply_strips(operand_of(left), right.strips, kernels::matrix_of(output), accumulate);
}

}  // namespace bistable::cpu
