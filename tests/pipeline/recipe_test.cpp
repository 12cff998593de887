#include <fmt/ranges.h>

#include "pipeline/grid.h"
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
  EXPECT_EQ(recipe.remove.source.pairs, folder.path() / "p.jsonl");
  EXPECT_THAT(recipe.precisions, testing::ElementsAre("nf4"));
  EXPECT_EQ(recipe.phrase, load_recipe("").phrase);
}

TEST_F(Recipes, KeysMatchInAnySpelling) {
  const Recipe recipe = load("Extends = 'paper'\n[INJECT]\nLearning-Rate = 0.5\n[Grid]\nSeed = [1, 2]");
  EXPECT_EQ(recipe.inject.training.learning_rate, 0.5);
  EXPECT_EQ(recipe.remove.loss.margin, 20);
  EXPECT_EQ(cells_of(recipe).back().labels.dump(), R"({"seed":"2"})");
  EXPECT_THAT([&] { return load("seed = 1\nSeed = 2"); }, fails_with("is given twice"));
}

TEST_F(Recipes, ADeepKeyCannotExhaustTheStack) {
  const auto dotted = [](size_t parts) { return fmt::format("{} = 1", fmt::join(std::string(parts, 'a'), ".")); };
  EXPECT_THAT([&] { return load(dotted(4097)); }, fails_with("a is not a setting"));
  EXPECT_THAT([&] { return load(dotted(4098)); }, fails_with("more than 4096 dots"));
}

TEST_F(Recipes, MistakesAreNamedWithTheirLine) {
  EXPECT_THAT([&] { return load("\nstesp = 3"); }, fails_with("recipe.toml, line 2: stesp is not a setting"));
  EXPECT_THAT([&] { return load("[inject]\nseed = 3"); }, fails_with("inject.seed is not a setting"));
  EXPECT_THAT([&] { return load("batch = 0"); }, fails_with("batch must be a whole number from 1"));
  EXPECT_THAT([&] { return load("margin = nan"); }, fails_with("margin must be a number"));
  EXPECT_THAT([&] { return load("method = \"sgd\""); }, fails_with("must be acl or elq"));
  EXPECT_THAT([&] { return load("steps = 1\nepochs = 1"); }, fails_with("not both"));
  for (const char* broken : {"steps = ", "[/rid]", "é = 1", "steps = 1ж"})
    EXPECT_THAT([&] { return load(broken); }, fails_with("recipe.toml, line 1"));
}

TEST_F(Recipes, AGridKeepsItsOrderAndFlagsNarrowIt) {
  Recipe recipe = load(
      "extends = 'paper'\n[grid]\nseed = [2, 1]\ninject.margin = [3]\n[grid.terms]\nz = {}\na = { remove.hinge = false "
      "}");
  const std::vector<Cell> cells = cells_of(recipe);
  ASSERT_EQ(cells.size(), 4);
  EXPECT_EQ(cells[1].labels.dump(), R"({"seed":"2","inject.margin":"3","terms":"a"})");
  EXPECT_THAT(cells[1].recipe.remove.loss, testing::FieldsAre(0.9, 0.9, 20, 0.01, false, "squared"));
  EXPECT_TRUE(set_axis(recipe, "seed", "7", "--seed"));
  EXPECT_FALSE(set_axis(recipe, "batch", "7", "--batch"));
  EXPECT_EQ(cells_of(recipe).back().recipe.seed, 7);
  EXPECT_THAT([&] { cells_of(load("[grid]\nbatch = [1,\n0]")); }, fails_with("line 3: batch must be a whole number"));
  EXPECT_THAT([&] { return load("[grid]\nseed = 1"); }, fails_with("must list one or more values"));
  EXPECT_THAT([&] { return load("extends = 'recipe.toml'"); }, fails_with("at most 8 deep"));
}

TEST_F(Recipes, EachBuiltInTableHasASmallTwin) {
  for (const std::string name : {"table-2", "table-4", "table-5", "table-7", "defences", "margins"}) {
    for (const std::string& twin : {name, name + "-small"}) EXPECT_GT(cells_of(load_recipe(twin)).size(), 1) << twin;
  }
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
