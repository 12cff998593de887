#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define BISTABLE_ANYWHERE __host__ __device__ __forceinline__
#else
#define BISTABLE_ANYWHERE inline
#endif

namespace bistable {

constexpr int64_t next_multiple(int64_t value, int64_t step) { return (value + step - 1) / step * step; }

}  // namespace bistable

// Tensors as the tuned bodies see them.
namespace bistable::kernels {

// Consecutive FP32 or BF16 values.
struct Row {
  void* data = nullptr;
  bool bf16 = false;

  [[nodiscard]] BISTABLE_ANYWHERE Row from(int64_t column) const {
    return {static_cast<char*>(data) + (column * (bf16 ? 2 : 4)), bf16};
  }
};

// Rows of FP32 or BF16 values in somebody else's memory.
struct Matrix {
  void* data = nullptr;
  bool bf16 = false;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 0;

  [[nodiscard]] BISTABLE_ANYWHERE bool empty() const { return data == nullptr; }
  [[nodiscard]] BISTABLE_ANYWHERE Row row(int64_t index) const { return Row{data, bf16}.from(index * stride); }
  [[nodiscard]] BISTABLE_ANYWHERE float* floats() const { return static_cast<float*>(data); }
};

// Null leaves the order, or the scale, as it is.
struct ChannelMap {
  const int64_t* order;
  const float* scales;
};

}  // namespace bistable::kernels
