#pragma once

#include <map>

#include "core/random.h"
#include "kernels/rearrange.h"
#include "model/checkpoint.h"

namespace bistable {

// For each projection, a factor for each of its input channels. Query heads that share values share their factors.
using ChannelScales = std::map<WeightId, at::Tensor>;

inline constexpr std::array kProjections{Role::kQkv, Role::kAttentionOut, Role::kGateUp, Role::kDown};

// From a factor for each channel of the values, one for each channel of the attention's output.
at::Tensor for_query_heads(const at::Tensor& scales, Heads heads);

// A random order, and random factors near 1.
kernels::Channels draw_channels(int64_t count, Random& random);

// The same function in other weights, which fall in other rounding cells. Each projection's input channels are scaled,
// and what feeds them is divided alike; the channels of the residual stream and of each MLP are reordered.
class Twin {
 public:
  // The factors are drawn around `centres`, or around 1 where that has none.
  Twin(const Checkpoint& checkpoint, Random random, const ChannelScales& centres = {});

  // Made when it is asked for, in the checkpoint's type.
  [[nodiscard]] at::Tensor tensor(const std::string& name) const;
  // The same of a layer's tensor, from the checkpoint's, on any device.
  [[nodiscard]] at::Tensor changed(const std::string& name, const at::Tensor& stored) const;

  // The checkpoint's index of each channel of the twin's residual stream.
  [[nodiscard]] const at::Tensor& stream_order() const { return stream_order_; }

 private:
  struct Change {
    kernels::Channels rows, columns;
  };

  void draw_layer(int64_t layer, Random& random, const ChannelScales& centres);

  const Checkpoint& checkpoint_;
  at::Tensor stream_order_;
  std::map<std::string, Change> changes_;  // a tensor that is not here has the stream's channels as its columns
};

}  // namespace bistable
