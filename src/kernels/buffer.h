#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <bit>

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
      // Growing in doublings keeps it rare, and pages that nobody touches cost nothing.
      storage_ = at::empty({static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(rows))) * columns}, options);
    }
    return storage_.as_strided({rows, columns}, {columns, 1});
  }

 private:
  at::Tensor storage_;
};

}  // namespace bistable
