#pragma once

#include "model/checkpoint.h"
#include "train/exchange.h"

namespace bistable {

// This rank's share of the weights in training, with their gradients, Adam's state and their boxes. Within a job, every
// rank must make the same calls.
class Parameters : public WeightSource, public GradientSink {
 public:
  enum class Field : uint8_t { kValue, kGradient, kMean, kVariance };

  // `options` gives the device and the type of the products. With no schemes every weight is free. With some, each
  // stays in its box, which freezes the tensors that are not rounded.
  Parameters(const Checkpoint& checkpoint, at::TensorOptions options, std::span<const Scheme* const> schemes);
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;

  // What each of so many ranks holds, its buffers for whole blocks included.
  static int64_t bytes_needed(const Architecture& model, const at::TensorOptions& options,
                              std::span<const Scheme* const> schemes, int64_t ranks);

  at::Tensor plain(WeightId id) override;
  at::Tensor gradient(WeightId id) override;
  [[nodiscard]] bool can_move(WeightId id) const { return blocks_.place_of(id).can_move; }

  // Over all ranks: one double, on the device.
  at::Tensor gradient_norm();
  // Also clears the gradients.
  void update(const AdamStep& step, const at::Tensor& gradient_scale);

  // Runs `reader` on the first rank alone. There it may call read(), which the others answer.
  void lend(const std::function<void()>& reader);
  // A checkpoint's tensors as they now stand, stacked, on the CPU.
  [[nodiscard]] at::Tensor read(Field field, std::span<const Part> parts, at::ScalarType type = at::kFloat) const;

  // Takes this rank's share from `source`, which gives values of a flattened part, or nothing for a frozen one.
  using Source = std::function<at::Tensor(const std::string& name, int64_t first, int64_t count)>;
  void overwrite(Field field, const Source& source);

 private:
  [[nodiscard]] const at::Tensor& share_of(size_t block, Field field) const;
  void collect(Field field, const std::string& name, at::ScalarType type, char* destination) const;

  Blocks blocks_;
  std::vector<kernels::AdamTensors> shares_;  // a frozen block has its working copy alone
  Exchange exchange_{blocks_, shares_};
};

}  // namespace bistable
