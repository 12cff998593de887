#pragma once

#include <optional>
#include <vector>

#include "kernels/adam.h"
#include "kernels/buffer.h"
#include "ranks/transport.h"
#include "train/blocks.h"

namespace bistable {

// Whole blocks, out of the ranks' shares. Each direction has two buffers: one is in use while the other travels.
class Exchange {
 public:
  Exchange(const Blocks& blocks, const std::vector<kernels::AdamTensors>& shares) : blocks_(blocks), shares_(shares) {}

  // Valid until another block is asked for.
  at::Tensor weights(size_t block);
  // What is added to it reaches the ranks' shares once another block is asked for.
  at::Tensor gradient(size_t block);
  // Ends every transfer, and forgets the weights, which may then change.
  void settle();
  // The same, and gives back the buffers.
  void release();

 private:
  struct Slot {
    Buffer buffer;
    std::optional<size_t> block;
    at::Tensor whole;
    ranks::Finish finish;

    void hold(size_t index, int64_t size, const at::TensorOptions& options);
    void wait();
  };

  void fetch(size_t block, Slot& slot);
  void send_gradient();

  const Blocks& blocks_;
  const std::vector<kernels::AdamTensors>& shares_;
  Slot current_, next_, filling_, sending_;
  Buffer received_;
};

}  // namespace bistable
