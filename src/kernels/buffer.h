#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/matrix.h"

namespace bistable {

// Memory that is used again from pass to pass, so that a steady step allocates nothing.
class Buffer {
 public:
  // Its values are arbitrary, and it overlaps what earlier calls returned.
  at::Tensor take(int64_t rows, int64_t columns, const at::TensorOptions& options) {
    const int64_t needed = rows * columns;
    if (!storage_.defined() || storage_.numel() < needed || storage_.dtype() != options.dtype() ||
        storage_.device().type() != options.device().type()) {
      storage_.reset();
      // Growing in doublings keeps it rare, and on a CPU pages that nobody touches cost nothing.
      const auto doubled = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(rows)));
      storage_ = at::empty({(options.device().is_cpu() ? doubled : rows) * columns}, options);
    }
    return storage_.as_strided({rows, columns}, {columns, 1});
  }

 private:
  at::Tensor storage_;
};

// One buffer that matrices are cut from, so that memory is bounded by their sum however they change.
class Arena {
 public:
  // Makes room for at most `matrices` that hold `bytes` in all. Let go of the earlier ones first.
  void reset(int64_t bytes, int64_t matrices, at::Device device) {
    rest_.reset();
    rest_ = buffer_.take(bytes + (matrices * kAlignment), 1, at::TensorOptions(device).dtype(at::kByte)).view(-1);
  }

  at::Tensor take(int64_t rows, int64_t columns, at::ScalarType type) {
    const int64_t bytes = rows * columns * static_cast<int64_t>(at::elementSize(type));
    at::Tensor matrix = rest_.narrow(0, 0, bytes).view(type).view({rows, columns});
    rest_ = rest_.slice(0, next_multiple(bytes, kAlignment));
    return matrix;
  }

 private:
  static constexpr int64_t kAlignment = 256;
  Buffer buffer_;
  at::Tensor rest_;
};

// Cuts lasting pieces of CPU memory from large ones, which the system can back with huge pages.
class Slab {
 public:
  at::Tensor take(int64_t bytes) {
    constexpr int64_t kLeastBytes = int64_t{1} << 28;
    if (rest_.numel() < bytes) rest_ = at::empty({std::max(bytes, kLeastBytes)}, at::kByte);
    return std::exchange(rest_, rest_.slice(0, next_multiple(bytes, 64))).narrow(0, 0, bytes);
  }

 private:
  at::Tensor rest_ = at::empty({0}, at::kByte);
};

}  // namespace bistable
