#include "kernels/linear.h"

#include <ATen/ops/cat.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "core/random.h"
#include "kernels/cpu/onednn.h"
#include "kernels/device.h"

namespace bistable {
namespace {

at::Tensor drawn(Random& random, int64_t rows, int64_t columns, at::ScalarType type) {
  std::vector<float> values(rows * columns);
  for (float& value : values) value = static_cast<float>(random.uniform() - 0.5);
  return to_tensor(values, at::kCPU).view({rows, columns}).to(type);
}

at::Tensor product_of(const Linear& linear, const at::Tensor& input) {
  at::Tensor output = input.new_empty({input.size(0), linear.outputs()}, at::kFloat);
  linear.multiply(input, output);
  return output;
}

void expect_one_product(Random& random, int64_t rows) {
  const auto size = [&](uint64_t most) { return 1 + static_cast<int64_t>(random.below(most)); };
  const auto any_type = [&] { return random.below(2) == 0 ? at::kFloat : at::kBFloat16; };
  const at::Tensor input = drawn(random, rows, size(70), any_type());
  std::vector<Linear> parts;
  std::vector<at::Tensor> values;
  for (int64_t count = size(3); count > 0; --count) {
    const at::Tensor weight = drawn(random, size(80), input.size(1), any_type());
    parts.push_back(Linear::stored(weight, input.scalar_type()));
    values.push_back(weight.to(input.scalar_type()).to(at::kDouble));
  }
  Linear linear = Linear::stack(parts);
  const at::Tensor in_place = product_of(linear, input);
  EXPECT_TRUE(in_place.to(at::kDouble).allclose(input.to(at::kDouble).mm(at::cat(values).t()), 0, 1e-5));
  if (cpu::onednn::suits(input.scalar_type())) return;
  EXPECT_TRUE(product_of(linear, input.slice(0, -1)).equal(in_place.slice(0, -1)));
  Slab room;
  linear.prepack(room);
  EXPECT_TRUE(product_of(linear, input).equal(in_place));
}

TEST(Linear, GivesTheSameBitsInPlaceAloneAndPacked) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    Random random(1, "linear");
    for (int round = 0; round < 4; ++round) {
      for (const int64_t rows : {1, 2, 7, 16, 200, 260}) expect_one_product(random, rows);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace bistable
