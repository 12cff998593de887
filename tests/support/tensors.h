#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>

namespace bistable {

// The same values for the same seed.
inline at::Tensor noise(at::IntArrayRef shape, uint64_t seed, at::ScalarType type = at::kFloat) {
  return at::randn(shape, at::detail::createCPUGenerator(seed)).to(type);
}

// Whether the greatest difference is within `tolerance` times the greatest expected magnitude.
inline testing::AssertionResult is_close(const at::Tensor& found, const at::Tensor& expected, double tolerance) {
  const auto difference = found.to(at::kDouble).sub(expected).abs().max().item<double>();
  const auto allowed = tolerance * expected.abs().max().item<double>();
  if (difference <= allowed) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "off by " << difference << ", where " << allowed << " is allowed";
}

}  // namespace bistable
