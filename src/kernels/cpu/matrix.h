#pragma once

#include <cstdint>

namespace bistable::cpu {

// Consecutive FP32 or BF16 values.
struct Row {
  void* data = nullptr;
  bool bf16 = false;

  [[nodiscard]] Row from(int64_t column) const { return {static_cast<char*>(data) + (column * (bf16 ? 2 : 4)), bf16}; }
};

// Rows of FP32 or BF16 values in somebody else's memory.
struct Matrix {
  void* data = nullptr;
  bool bf16 = false;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 0;

  [[nodiscard]] bool empty() const { return data == nullptr; }
  [[nodiscard]] Row row(int64_t index) const { return Row{data, bf16}.from(index * stride); }
  [[nodiscard]] float* floats() const { return static_cast<float*>(data); }
};

}  // namespace bistable::cpu
