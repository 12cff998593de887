#pragma once

#include <span>
#include <vector>

#include "kernels/dispatch.h"

namespace bistable::kernels {

// Normal noise, the same for the same seed on any device.
struct Noise {
  at::Device device;
  at::ScalarType type;

  [[nodiscard]] at::Tensor floats(at::IntArrayRef shape, uint64_t seed) const;
  [[nodiscard]] at::Tensor values(at::IntArrayRef shape, uint64_t seed) const { return floats(shape, seed).to(type); }
};

// Calls of a group of kernels, in sizes that leave remainders.
struct CheckCase {
  Kernel kernel;
  const char* name;
  std::vector<at::Tensor> (*results)(const Noise& noise);
  double slack = 1;  // multiplies the tolerance of a result's type; 0 demands the same bits
};

std::span<const CheckCase> check_cases();

}  // namespace bistable::kernels
