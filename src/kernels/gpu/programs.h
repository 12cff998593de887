#pragma once

#include <string>
#include <variant>

#include "kernels/gpu/activation.h"
#include "kernels/gpu/adam.h"
#include "kernels/gpu/logits.h"
#include "kernels/gpu/norm.h"
#include "kernels/gpu/rearrange.h"
#include "kernels/gpu/rounding.h"
#include "kernels/gpu/tree_attention.h"

namespace bistable::gpu {

// The GPU's bodies. Each means what the operation of the like name in kernels/ means.
using Program = std::variant<RmsNorm, GainGradient, RmsNormBackward, Rotate, Swiglu, SwigluBackward, TreeAttention,
                             ScoreTile, SoftmaxGradient, SumsOfSquares, AdamUpdate, Rearrange, Absmax, RoundToInt8,
                             RoundToLevels, DecodeLevels, RoundActivations, Rescale>;

template <typename Body>
concept RunsByWarp = requires(Body body) { body.tasks(); };

void run_on_host(const Program& program);

// Queues it on the default stream, as libtorch does its own work. Returns CUDA's complaint, if it has one.
std::string launch(const Program& program, int device);

}  // namespace bistable::gpu
