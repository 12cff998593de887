#include "train/exchange.h"

#include <utility>

#include "ranks/ranks.h"

namespace bistable {

void Exchange::Slot::hold(size_t index, int64_t size, const at::TensorOptions& options) {
  wait();
  block = index;
  whole = buffer.take(1, size, options).view(-1);
}

void Exchange::Slot::wait() {
  if (finish) std::exchange(finish, nullptr)();
}

void Exchange::fetch(size_t block, Slot& slot) {
  if (slot.block == block) return;
  const at::Tensor& share = shares_[block].working;
  slot.hold(block, blocks_.all()[block].size, share.options());
  slot.finish = ranks::transport(share.device()).gather(share, slot.whole);
}

at::Tensor Exchange::weights(size_t block) {
  if (ranks::place().count == 1) return shares_[block].working;
  if (current_.block == block) return current_.whole;
  fetch(block, next_);
  std::swap(current_, next_);
  if (const std::optional<size_t> ahead = blocks_.following(next_.block, block)) fetch(*ahead, next_);
  current_.wait();
  return current_.whole;
}

void Exchange::send_gradient() {
  sending_.wait();
  if (!filling_.block) return;
  const at::Tensor& total = shares_[*filling_.block].gradient;
  filling_.finish = ranks::transport(total.device()).reduce(filling_.whole, total, received_);
  filling_.block.reset();
  std::swap(filling_, sending_);
}

at::Tensor Exchange::gradient(size_t block) {
  if (ranks::place().count == 1) return shares_[block].gradient;
  if (filling_.block == block) return filling_.whole;
  send_gradient();
  filling_.hold(block, blocks_.all()[block].size, shares_[block].gradient.options());
  return filling_.whole.zero_();
}

void Exchange::settle() {
  send_gradient();
  for (Slot* slot : {&current_, &next_, &sending_}) {
    slot->wait();
    slot->block.reset();
  }
}

void Exchange::release() {
  settle();
  current_ = next_ = filling_ = sending_ = {};
  received_ = {};
}

}  // namespace bistable
