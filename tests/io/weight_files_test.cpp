#include "io/weight_files.h"

#include "support/errors.h"
#include "support/temp_folder.h"

namespace bistable {
namespace {

std::map<std::string, TensorInfo> one_byte_tensors(std::string_view names) {
  std::map<std::string, TensorInfo> infos;
  for (const char name : names) infos[std::string(1, name)] = {"U8", {1}};
  return infos;
}

std::string_view own_name(const std::string& name) { return name; }

class Weights : public testing::Test {
 protected:
  [[nodiscard]] const fs::path& folder() const { return folder_.path(); }

  void write_shard(const std::string& file, std::string_view names) const {
    write_safetensors(folder() / file, one_byte_tensors(names), {}, own_name);
  }

  void write_index(std::string_view members) const {
    write_file(folder() / kShardIndexName, fmt::format(R"({{"weight_map":{{{}}}}})", members));
  }

  [[nodiscard]] auto opening() const {
    return [this] { return WeightFiles(folder()).holders().size(); };
  }

 private:
  TempFolder folder_;
};

TEST_F(Weights, ShardsOnlyPastTheLimit) {
  for (const auto& [limit, files] : {std::pair(5, 1), {2, 3}, {0, 5}}) {
    const TempFolder out;
    write_weight_files(out.path(), one_byte_tensors("abcde"), {}, own_name, limit);
    const WeightFiles weights(out.path());
    EXPECT_EQ(weights.files().size(), files);
    EXPECT_EQ(weights.holders().size(), 5);
    for (const auto& [name, file] : weights.holders()) EXPECT_EQ(file->tensors().at(name).bytes, name);
  }
}

TEST_F(Weights, ReadsOnlyWhatIsNamedAndPrefersTheSingleFile) {
  write_shard("consolidated.safetensors", "xyz");
  EXPECT_THAT(opening(), fails_with("has no weights"));
  write_shard("1.safetensors", "a");
  write_index(R"("a":"1.safetensors")");
  EXPECT_EQ(opening()(), 1);
  write_shard(kWeightsName, "ab");
  EXPECT_EQ(opening()(), 2);
}

TEST_F(Weights, FollowsTheLinksOfACache) {
  const TempFolder blobs;
  write_safetensors(blobs.path() / "blob", one_byte_tensors("a"), {}, own_name);
  fs::create_symlink(blobs.path() / "blob", folder() / "1.safetensors");
  write_index(R"("a":"1.safetensors")");
  EXPECT_EQ(opening()(), 1);
}

TEST_F(Weights, AnIndexNamesOnlySafetensorsBesideIt) {
  for (const char* shard :
       {R"("../1.safetensors")", R"("/1.safetensors")", R"("a.bin")", R"("a\u0000.safetensors")", "7"}) {
    write_index(fmt::format(R"("a":{})", shard));
    EXPECT_THAT(opening(), fails_with("not a .safetensors file in the same folder")) << shard;
  }
}

TEST_F(Weights, RefusesWhatLoadersCouldReadDifferently) {
  write_shard("1.safetensors", "ab");
  write_shard("2.safetensors", "b");
  write_index(R"("a":"1.safetensors","b":"2.safetensors")");
  EXPECT_THAT(opening(), fails_with("tensor 'b' is also in 1.safetensors"));
  write_index(R"("a":"1.safetensors")");
  EXPECT_THAT(opening(), fails_with("does not place tensor 'b'"));
  write_index(R"("a":"2.safetensors","b":"2.safetensors")");
  EXPECT_THAT(opening(), fails_with("which lacks it"));
  write_index(R"("b":"1.safetensors","b":"2.safetensors")");
  EXPECT_THAT(opening(), fails_with("appears twice"));
  write_index(R"("a":"3.safetensors")");
  EXPECT_THAT(opening(), fails_with("3.safetensors: No such file"));
}

TEST_F(Weights, SaysThatPicklesAreNeverOpened) {
  write_file(folder() / "pytorch_model.bin", "");
  EXPECT_THAT(opening(), fails_with("never opened"));
}

}  // namespace
}  // namespace bistable
