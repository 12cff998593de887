#include "model/checkpoint_writer.h"
#include "model/proof.h"
#include "quant/precision.h"
#include "support/errors.h"
#include "support/tiny_model.h"

namespace bistable {
namespace {

using Tensors = TinyModel::Tensors;
constexpr const char* kUp = "model.layers.1.mlp.up_proj.weight";

auto opening(const std::function<void(Json&, Tensors&)>& edit) {
  return [edit] {
    const TinyModel model(edit);
    return Checkpoint(model.path()).tensor(kUp).numel();
  };
}

auto opening_with(const Json& keys) {
  return opening([keys](Json& config, Tensors&) { config.update(keys); });
}

TEST(Checkpoint, RefusesByNameWhatItWouldOnlyApproximate) {
  EXPECT_THAT(opening_with({{"model_type", "gemma"}}), fails_with("architecture 'gemma' is not supported"));
  EXPECT_THAT(opening_with({{"hidden_act", "gelu"}}), fails_with("activation 'gelu'"));
  EXPECT_THAT(opening_with({{"attention_bias", true}}), fails_with("q_proj.bias is missing"));
  EXPECT_THAT(opening_with({{"model_type", "qwen2"}, {"layer_types", {"full_attention", "linear_attention"}}}),
              fails_with("layer_types holds 'linear_attention'"));
  EXPECT_THAT(opening_with({{"rope_scaling", {{"type", "yarn"}}}}), fails_with("'yarn' is not supported"));
  EXPECT_THAT(opening_with({{"quantization_config", {{"bits", 4}}}}), fails_with("already quantized"));
  EXPECT_THAT(opening_with({{"hidden_size", -1}}), fails_with("config.json: hidden_size must be a whole number"));
}

TEST(Checkpoint, RefusesWhatLoadersWouldReadDifferently) {
  EXPECT_THAT(opening_with({{"rope_theta", 1e4}, {"rope_parameters", {{"rope_theta", 1e5}}}}), fails_with("disagrees"));
  EXPECT_THAT(opening_with({{"transformers_weights", "other.safetensors"}}), fails_with("transformers_weights"));
  EXPECT_THAT(opening([](Json&, Tensors& all) { all["lm_head.weight"] = all["model.embed_tokens.weight"].neg(); }),
              fails_with("lm_head.weight differs"));
  EXPECT_EQ(opening([](Json&, Tensors& all) { all["lm_head.weight"] = all["model.embed_tokens.weight"]; })(), 7200);
}

TEST(Checkpoint, LimitsTheSettingsBesideIt) {
  const TinyModel model;
  const std::string padded = std::string(size_t{16} << 20U, ' ') + "{}";
  write_file(model.path() / "generation_config.json", padded);
  EXPECT_THAT([&] { return Companions(model.path()).find("generation_config.json"); }, fails_with("16777216 bytes"));
}

TEST(Checkpoint, NamesTheTensorThatIsWrong) {
  EXPECT_THAT(opening([](Json&, Tensors& all) { all.erase(kUp); }), fails_with("up_proj.weight is missing"));
  EXPECT_THAT(opening([](Json&, Tensors& all) { all["extra"] = all[kUp]; }), fails_with("extra is no part"));
  EXPECT_THAT(opening_with({{"intermediate_size", 64}}), fails_with("has the shape [100, 72]"));
  EXPECT_THAT(opening([](Json&, Tensors& all) { all[kUp][3][4] = NAN; }),
              fails_with("up_proj.weight holds values that are NaN"));
}

TEST(Checkpoint, IsWrittenSoThatOlderLoadersReadTheSameRope) {
  const Json rope{{"rope_type", "llama3"}, {"rope_theta", 5e5},     {"factor", 32},
                  {"low_freq_factor", 1},  {"high_freq_factor", 4}, {"original_max_position_embeddings", 64}};
  const TinyModel model([&](Json& config, Tensors&) { config["rope_parameters"] = rope; });
  const Checkpoint source(model.path());
  const TempFolder copy;
  write_checkpoint(copy.path(), source, SaveAs::kBf16, {},
                   [&](const std::string& name) { return source.tensor(name); });
  Json older = Checkpoint(copy.path()).config();
  older.erase("rope_parameters");
  EXPECT_EQ(Architecture::from_config(older, "").rope, source.architecture().rope);
  EXPECT_TRUE(Checkpoint(copy.path()).tensor(kUp).equal(source.tensor(kUp)));
}

TEST(Proof, PassesInsideTheBoxAndFailsOneStepOutside) {
  const auto schemes = find_schemes({"int8", "fp4", "nf4"});
  const TinyModel before;
  const auto proving = [&](const std::function<void(Tensors&)>& edit) {
    return [&, edit] {
      const TinyModel after([&](Json&, Tensors& all) { edit(all); });
      return prove_same_quantization(Checkpoint(before.path()), Checkpoint(after.path()), schemes);
    };
  };
  const auto to_edge = [&](Tensors& all) { all[kUp] = box_around(all[kUp], {}, schemes).upper; };
  EXPECT_GT(proving(to_edge)()["moved_weights"], 4000);
  EXPECT_THAT(proving([&](Tensors& all) {
                to_edge(all);
                all[kUp][5][5] = all[kUp][5][5].nextafter(all[kUp].max());
              }),
              fails_with("of model.layers.1.mlp.up_proj.weight changed"));
  EXPECT_THAT(proving([](Tensors& all) { all[kUp].mul_(2); }), fails_with("0 int8 codes and 100 scales"));
  EXPECT_THAT(proving([](Tensors& all) { all["model.norm.weight"][0] = 7; }),
              fails_with("1 values of model.norm.weight"));
}

}  // namespace
}  // namespace bistable
