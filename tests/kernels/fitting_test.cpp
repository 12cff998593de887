#include <ggml.h>
#include <hwy/targets.h>
#include <rapidcheck.h>

#include "quant/ggml_types.h"
#include "support/tensors.h"

namespace bistable {
namespace {

at::Tensor as_ggml_encodes(const at::Tensor& weight, GgmlType type) {
  const at::Tensor values = weight.to(at::kFloat);
  const auto own_type = static_cast<ggml_type>(type);
  const auto row_bytes = static_cast<int64_t>(ggml_row_size(own_type, weight.size(1)));
  at::Tensor bytes = weight.new_empty({weight.size(0), row_bytes}, at::kByte);
  ggml_quantize_chunk(own_type, values.const_data_ptr<float>(), bytes.data_ptr(), 0, weight.size(0), weight.size(1),
                      nullptr);
  return bytes;
}

TEST(Encoders, HaveGgmlsBytesOnEveryInstructionSet) {
  if (HWY_ARCH_X86 == 0) GTEST_SKIP() << "elsewhere, ggml is built to fuse multiplications with additions";
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    const auto rows = *rc::gen::element<int64_t>(1, 3, 35);
    const std::vector<int64_t> groups{rows * 16, 32};
    at::Tensor weight = noise(groups, seed);
    // Groups that tie, lie on one side of zero, are flat or empty, or dwarf their neighbours.
    if (*rc::gen::arbitrary<bool>()) weight = weight.mul(*rc::gen::element(0.3, 4.0)).round();
    weight = weight.add(noise({groups[0], 1}, seed + 1ULL), *rc::gen::element(0.0, 3.0, 1e3));
    weight = weight.mul(noise({groups[0], 1}, seed + 2ULL).abs().mul(*rc::gen::element(0, -2, -30)).exp());
    weight = weight.mul(*rc::gen::element(1e-38, 1e-14, 1e-6, 0.02, 1.0, 1e9)).view({rows, 512});
    if (*rc::gen::arbitrary<bool>()) weight = weight.to(at::kBFloat16);
    for (const GgmlType type : {GgmlType::kQ4K, GgmlType::kQ5K, GgmlType::kQ6K, GgmlType::kQ80}) {
      const at::Tensor expected = as_ggml_encodes(weight, type);
      for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
        hwy::SetSupportedTargetsForTest(target);
        const at::Tensor found = ggml_format(type)->encode_as_stored(weight).codes;
        hwy::SetSupportedTargetsForTest(0);
        RC_ASSERT(found.equal(expected));
      }
    }
  }));
}

}  // namespace
}  // namespace bistable
