#include <set>

#include "quant/precision.h"
#include "support/tensors.h"

namespace bistable {
namespace {

// Both take several slices, and in the second a 4-bit block spans rows.
TEST(Format, RoundsALargeMatrixAsItEncodesItWhole) {
  for (const at::Tensor& weight : {noise({300, 512}, 1, at::kBFloat16), noise({1501, 90}, 2)}) {
    const Part part{"up_proj", weight.sizes().vec()};
    std::set<const Format*> formats;
    for (const Scheme* scheme : find_schemes({"all"})) formats.insert(scheme->format_for(part));
    formats.erase(nullptr);
    ASSERT_GT(formats.size(), 10);
    for (const Format* format : formats) {
      const Encoded whole = format->encode_as_stored(weight);
      EXPECT_TRUE(format->round(weight, at::kFloat).equal(format->decode(whole, part.shape, at::kFloat)))
          << format->name();

      const at::Tensor input = noise({2, weight.size(1)}, 3, at::kBFloat16);
      const auto product = [&](const Linear& matrix) {
        at::Tensor output = input.new_empty({2, weight.size(0)});
        matrix.multiply(input, output);
        return output;
      };
      EXPECT_TRUE(product(format->round_to_operand(weight, at::kBFloat16))
                      .equal(product(format->operand(whole, part.shape, at::kBFloat16))))
          << format->name();
    }
  }
}

}  // namespace
}  // namespace bistable
