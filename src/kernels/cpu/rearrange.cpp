#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rearrange.cpp"
#include <hwy/foreach_target.h>

#include <vector>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bistable::cpu::HWY_NAMESPACE {

void rearrange(Matrix matrix, ChannelMap rows, ChannelMap columns, Matrix result) {
#pragma omp parallel if (worth_threads(matrix))
  {
    std::vector<float> scaled(matrix.columns);
    std::vector<float> moved(matrix.columns);
#pragma omp for
    for (int64_t row = 0; row < matrix.rows; ++row) {
      const int64_t old_row = rows.order != nullptr ? rows.order[row] : row;
      for_each_span(
          matrix.columns, BISTABLE_SPAN {
            const Vec scale = columns.scales != nullptr ? span.load(floats(columns.scales)) : splat(1);
            span.store(span.load(matrix.row(old_row)) * scale, floats(scaled.data()));
          });
      if (columns.order != nullptr) {
        for (int64_t i = 0; i < matrix.columns; ++i) moved[i] = scaled[columns.order[i]];
      }
      copy_scaled(floats(columns.order != nullptr ? moved.data() : scaled.data()),
                  rows.scales != nullptr ? rows.scales[old_row] : 1, matrix.columns, result.row(row));
    }
  }
}

}  // namespace bistable::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bistable::cpu {

HWY_EXPORT(rearrange);
void rearrange(Matrix matrix, ChannelMap rows, ChannelMap columns, Matrix result) {
  HWY_DYNAMIC_DISPATCH(rearrange)(matrix, rows, columns, result);
}

}  // namespace bistable::cpu
#endif
