#include <rapidcheck.h>

#include <set>

#include "kernels/device.h"
#include "quant/precision.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace bistable {
namespace {

constexpr std::string_view kName = "model.layers.0.mlp.up_proj.weight";

// Whether each weight has the same code in both, under every scheme and profile.
at::Tensor keeps_codes(const at::Tensor& before, const at::Tensor& after, const std::vector<const Scheme*>& schemes) {
  at::Tensor same = before.new_ones({before.numel()}, at::kBool);
  for (const Scheme* scheme : schemes) {
    for (const Profile& profile : every_profile()) {
      const Encoded left = scheme->encode(before, profile);
      const Encoded right = scheme->encode(after, profile);
      const at::Tensor kept = left.codes.eq(right.codes).logical_and(left.scales.eq(right.scales).unsqueeze(1));
      same.logical_and_(kept.flatten().narrow(0, 0, before.numel()));
    }
  }
  return same.view(before.sizes());
}

TEST(Box, NoCodeChangesAtRandomCornersOrInside) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    const auto names = *rc::gen::nonEmpty(
        rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>("int8", "fp4", "nf4", "nf4-dq")));
    const std::set distinct(names.begin(), names.end());
    const auto schemes = find_schemes({distinct.begin(), distinct.end()});
    const std::vector shape{*rc::gen::element<int64_t>(1, 3, 8), *rc::gen::element<int64_t>(30, 64, 96, 200)};
    // Magnitudes spread over many octaves reach FP16's subnormals, and a rounded grid lands on ties.
    const double spread = *rc::gen::element(0.0, 0.0, 4.0);
    at::Tensor weight = noise(shape, seed).mul(noise(shape, seed + 1ULL).abs().mul(-spread).exp());
    if (*rc::gen::arbitrary<bool>()) weight = weight.mul(48).round().div(48);
    weight = weight.mul(*rc::gen::element(1e-7, 1e-4, 0.02, 1.0, 300.0)).to(at::kBFloat16);
    if (*rc::gen::arbitrary<bool>()) weight[0].zero_();

    const Box box = box_around(weight, kName, schemes);
    RC_ASSERT(box.lower.le(weight).logical_and(weight.le(box.upper)).all().item<bool>());
    const at::Tensor corner = box.lower.where(noise(shape, seed + 2ULL).gt(0), box.upper);
    const at::Tensor inside =
        box.lower.to(at::kFloat).lerp(box.upper.to(at::kFloat), noise(shape, seed + 3ULL).sigmoid());
    RC_ASSERT(keeps_codes(weight, corner, schemes).all().item<bool>());
    RC_ASSERT(keeps_codes(weight, inside.to(at::kBFloat16), schemes).all().item<bool>());
  }));
}

TEST(Box, IsAsWideAsItCanBe) {
  const auto schemes = find_schemes({"int8", "fp4", "nf4"});
  const at::Tensor weight = noise({32, 128}, 1).mul(0.1).to(at::kBFloat16);
  const Box box = box_around(weight, kName, schemes);
  const at::Tensor sets_a_scale =
      weight.view({-1, 64}).abs().eq(weight.view({-1, 64}).abs().amax(1, true)).view_as(weight);
  EXPECT_TRUE(box.lower.eq(box.upper).masked_select(sets_a_scale).all().item<bool>());
  for (const auto& [edge, outward] : {std::pair{box.lower, -1.0F}, std::pair{box.upper, 1.0F}}) {
    const at::Tensor beyond = edge.nextafter(edge.new_full(edge.sizes(), outward * INFINITY));
    // Leaving out the values that set a scale, or would, lets every other weight be tried at once.
    const at::Tensor greatest = weight.view({-1, 64}).abs().amax(1, true).expand({-1, 64}).reshape_as(weight);
    const at::Tensor tried =
        sets_a_scale.logical_not().logical_and(beyond.abs().le(greatest)).logical_and(edge.abs().gt(1e-7));
    EXPECT_GT(tried.sum().item<int64_t>(), weight.numel() * 9 / 10);
    EXPECT_FALSE(keeps_codes(weight, beyond.where(tried, weight), schemes).masked_select(tried).any().item<bool>());
  }
}

TEST(Box, FreezesWhatIsNotRounded) {
  const at::Tensor weight = noise({4, 64}, 1, at::kBFloat16);
  const Box box = box_around(weight, "model.embed_tokens.weight", find_schemes({"nf4"}));
  EXPECT_TRUE(box.lower.equal(weight) && box.upper.equal(weight));
}

TEST(Scheme, Int8MultipliesByTheReciprocal) {
  const at::Tensor weight =
      to_tensor(std::vector{1.01171875F, 0.505859375F, -0.505859375F, 0.25F}, at::kCPU).unsqueeze(0);
  EXPECT_THAT(to_vector<int>(find_precision("INT8").scheme->encode(weight, {kLoadTypes[0]}).codes),
              testing::ElementsAre(127, 63, -63, 31));
}

TEST(Scheme, Fp4TiesAndZerosFollowEachRule) {
  const at::Tensor weight = to_tensor(std::vector{1.F, 0.0859375F, -0.0859375F, -1e-4F, 0.F, 1e-4F}, at::kCPU);
  const auto codes = [&](size_t rule) {
    return to_vector<int>(
        find_precision("fp4").scheme->encode(weight, {kLoadTypes[0], kRules[rule]}).codes[0].narrow(0, 0, 6));
  };
  EXPECT_THAT(codes(0), testing::ElementsAre(3, 1, 9, 8, 0, 0));
  EXPECT_THAT(codes(3), testing::ElementsAre(3, 1, 9, 0, 0, 0));
  EXPECT_THAT(codes(4), testing::ElementsAre(3, 1, 14, 0, 0, 8));
}

TEST(Precision, UnknownNamesAreRefused) {
  EXPECT_THAT([] { find_precision("int3"); }, fails_with("use one of fp32, bf16, int8"));
  EXPECT_THAT([] { find_schemes({"bf16"}); }, fails_with("not a quantization scheme"));
}

}  // namespace
}  // namespace bistable
