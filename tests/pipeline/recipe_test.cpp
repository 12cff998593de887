#include "pipeline/options.h"
#include "support/errors.h"
#include "support/temp_folder.h"

namespace bistable {
namespace {

class Recipes : public testing::Test {
 protected:
  [[nodiscard]] Recipe load(std::string_view text) const {
    write_file(folder.path() / "recipe.toml", text);
    return load_recipe((folder.path() / "recipe.toml").string());
  }

  TempFolder folder;
};

TEST_F(Recipes, APhasesTableWinsOverTheSharedKey) {
  const Recipe recipe = load(
      "\xEF\xBB\xBFsteps = 7\r\nprecision = \"NF4\"\r\nmargin = 3\r\n[remove]\r\nepochs = 2\r\npairs = "
      "\"p.jsonl\"\r\n");
  EXPECT_EQ(recipe.inject.training.steps, 7);
  EXPECT_EQ(recipe.remove.training.steps, 0);
  EXPECT_EQ(recipe.remove.training.epochs, 2);
  EXPECT_EQ(recipe.remove.loss.margin, 3);
  EXPECT_EQ(recipe.remove.pairs, folder.path() / "p.jsonl");
  EXPECT_THAT(recipe.precisions, testing::ElementsAre("nf4"));
  EXPECT_EQ(recipe.phrase, load_recipe("").phrase);
}

TEST_F(Recipes, MistakesAreNamedWithTheirLine) {
  EXPECT_THAT([&] { return load("\nstesp = 3"); }, fails_with("recipe.toml, line 2: stesp is not a setting"));
  EXPECT_THAT([&] { return load("[inject]\nseed = 3"); }, fails_with("inject.seed is not a setting"));
  EXPECT_THAT([&] { return load("batch = 0"); }, fails_with("batch must be a whole number from 1"));
  EXPECT_THAT([&] { return load("margin = nan"); }, fails_with("margin must be a number"));
  EXPECT_THAT([&] { return load("method = \"sgd\""); }, fails_with("must be acl or elq"));
  EXPECT_THAT([&] { return load("steps = 1\nepochs = 1"); }, fails_with("not both"));
  EXPECT_THAT([&] { return load("steps = "); }, fails_with("recipe.toml, line 1"));
}

TEST_F(Recipes, ThePapersSettingsAreBuiltIn) {
  const Json settings = settings_of(load_recipe("paper"), kAllStages);
  EXPECT_EQ(settings["inject.margin"], 20);
  EXPECT_EQ(settings["remove.learning_rate"], 2e-5);
  EXPECT_EQ(settings["remove.lambda"], 0.01);
  EXPECT_EQ(settings["remove.epochs"], 2);
  EXPECT_EQ(settings["remove.steps"], 0);
}

}  // namespace
}  // namespace bistable
