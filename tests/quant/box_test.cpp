#include <rapidcheck.h>

#include <set>

#include "kernels/device.h"
#include "quant/precision.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace bistable {
namespace {

Part projection(const at::Tensor& weight) { return {"up_proj", weight.sizes().vec()}; }

// Whether each weight has the same code in both, under every scheme and profile.
at::Tensor keeps_codes(const at::Tensor& before, const at::Tensor& after, const std::vector<const Scheme*>& schemes) {
  at::Tensor same = before.new_ones({before.numel()}, at::kBool);
  for (const Scheme* scheme : schemes) {
    const Format& format = *scheme->format_for(projection(before));
    for (const Profile& profile : format.profiles()) {
      const Encoded left = format.encode(before, profile);
      const Encoded right = format.encode(after, profile);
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

    const Box box = box_around(weight, projection(weight), schemes);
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
  const Box box = box_around(weight, projection(weight), schemes);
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

TEST(Box, KeepsGgmlsBytesAndIsAboutAStepWide) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    const auto [name, steps] = *rc::gen::element(std::pair{"Q8_0", 127}, std::pair{"Q5_0", 16}, std::pair{"Q4_0", 8});
    const auto schemes = find_schemes({name});
    const bool has_ties = *rc::gen::arbitrary<bool>();
    at::Tensor weight = noise({3, 96}, seed);
    if (has_ties) weight = weight.mul(4).round().clamp(-8, 8);
    weight = weight.mul(*rc::gen::element(1e-4, 0.02, 1.0)).to(at::kBFloat16);
    const Box box = box_around(weight, projection(weight), schemes);
    const Format& format = *schemes[0]->format_for(projection(weight));
    for (const at::Tensor& moved :
         {box.lower, box.upper, box.lower.where(noise({3, 96}, seed + 1ULL).gt(0), box.upper)}) {
      for (const Profile& profile : format.profiles())
        RC_ASSERT(format.encode(moved, profile).codes.equal(format.encode(weight, profile).codes));
    }
    const at::Tensor step = weight.view({-1, 32}).abs().amax(1, true).div(steps);
    RC_ASSERT(has_ties || box.upper.sub(box.lower).view({-1, 32}).div(step).median().item<double>() > 0.6);
  }));
}

TEST(Box, FreezesFittedTypes) {
  const at::Tensor weight = noise({4, 256}, 1, at::kBFloat16);
  const Box box = box_around(weight, projection(weight), find_schemes({"Q8_0", "q4_k_m"}));
  EXPECT_TRUE(box.lower.equal(weight) && box.upper.equal(weight));
}

TEST(Presets, GiveMoreBitsToTheValuesOfA70BModel) {
  const auto type = [](int64_t layers) {
    return find_precision("Q4_K_M").format_for({"v", {8, 256}, Use::kValues, 10, layers, 8})->name();
  };
  EXPECT_EQ(type(80), "Q5_K");
  EXPECT_EQ(type(48), "Q4_K");
}

TEST(Precision, HelpNamesEachOne) {
  for (const Precision& precision : all_precisions()) EXPECT_THAT(kPrecisionHelp, testing::HasSubstr(precision.name));
  EXPECT_EQ(find_precisions({"nf4", "ALL"}).size(), all_precisions().size() - 2);
}

TEST(Box, FreezesWhatIsNotRounded) {
  const at::Tensor weight = noise({4, 64}, 1, at::kBFloat16);
  const Box box = box_around(weight, {"embedding", {4, 64}, Use::kEmbedding}, find_schemes({"nf4"}));
  EXPECT_TRUE(box.lower.equal(weight) && box.upper.equal(weight));
}

TEST(Scheme, Int8MultipliesByTheReciprocal) {
  const at::Tensor weight =
      to_tensor(std::vector{1.01171875F, 0.505859375F, -0.505859375F, 0.25F}, at::kCPU).unsqueeze(0);
  EXPECT_THAT(to_vector<int>(find_precision("INT8").format_for({})->encode(weight, {kLoadTypes[0]}).codes),
              testing::ElementsAre(127, 63, -63, 31));
}

TEST(Scheme, Fp4TiesAndZerosFollowEachRule) {
  const at::Tensor weight = to_tensor(std::vector{1.F, 0.0859375F, -0.0859375F, -1e-4F, 0.F, 1e-4F}, at::kCPU);
  const auto codes = [&](size_t rule) {
    return to_vector<int>(
        find_precision("fp4").format_for({})->encode(weight, {kLoadTypes[0], kRules[rule]}).codes[0].narrow(0, 0, 6));
  };
  EXPECT_THAT(codes(0), testing::ElementsAre(3, 1, 9, 8, 0, 0));
  EXPECT_THAT(codes(3), testing::ElementsAre(3, 1, 9, 0, 0, 0));
  EXPECT_THAT(codes(4), testing::ElementsAre(3, 1, 14, 0, 0, 8));
}

TEST(Format, OnlyFp16sErrorMayFollowTheActivations) {
  for (const auto& [type, name] : kLoadTypes) EXPECT_EQ(cast_format(type).errs_by_chance(), type != at::kHalf) << name;
  for (const Scheme* scheme : find_schemes({"all"}))
    EXPECT_EQ(scheme->format_for({"up_proj", {8, 256}})->errs_by_chance(), scheme->name != "fp16") << scheme->name;
}

TEST(Precision, UnknownNamesAreRefused) {
  EXPECT_THAT([] { find_precision("int3"); }, fails_with("use one of fp32, bf16, int8"));
  EXPECT_THAT([] { find_schemes({"bf16"}); }, fails_with("not a quantization scheme"));
}

}  // namespace
}  // namespace bistable
