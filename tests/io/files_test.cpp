#include "io/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "support/errors.h"
#include "support/temp_folder.h"

namespace bistable {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Files : public testing::Test {
 protected:
  [[nodiscard]] fs::path at(const std::string& name) const { return folder_.path() / name; }

  [[nodiscard]] std::set<std::string> names(const std::string& inside = "") const {
    std::set<std::string> result;
    for (const auto& entry : fs::directory_iterator(at(inside))) result.insert(entry.path().filename());
    return result;
  }

 private:
  TempFolder folder_;
};

void stage_one_file(const fs::path& destination) {
  StagedFolder folder(destination);
  write_file(folder.path() / "file", "bytes");
  folder.commit();
}

TEST_F(Files, WriteReplacesAFileAndRespectsTheUmask) {
  const mode_t earlier = umask(027);
  write_file(at("a"), "old");
  write_file(at("a"), "new");
  stage_one_file(at("b"));
  umask(earlier);
  EXPECT_EQ(read_file(at("a")), "new");
  EXPECT_EQ(fs::status(at("a")).permissions(), fs::perms{0640});
  EXPECT_EQ(fs::status(at("b")).permissions(), fs::perms{0750});
  EXPECT_THAT(names(), ElementsAre("a", "b"));
}

TEST_F(Files, WriteDoesNotGoThroughALink) {
  write_file(at("blob"), "shared");
  fs::create_symlink("blob", at("link"));
  write_file(at("link"), "own");
  EXPECT_EQ(read_file(at("blob")), "shared");
}

TEST_F(Files, AnUnfinishedWriteChangesNothing) {
  write_file(at("a"), "old");
  StagedFile(at("a")).write("half");
  EXPECT_EQ(read_file(at("a")), "old");
  EXPECT_THAT(names(), ElementsAre("a"));
}

TEST_F(Files, ErrorsNameTheCause) {
  write_file(at("a"), "12345");
  EXPECT_THAT([&] { read_file(at("a"), 4); }, fails_with("limit of 4 bytes"));
  EXPECT_THAT([&] { read_file(at("absent")); }, fails_with("absent: No such file"));
  EXPECT_THAT([&] { read_file(at("")); }, fails_with("it is a folder"));
  EXPECT_THAT([&] { write_file(at("absent/a"), ""); }, fails_with("absent/a: No such file"));
  EXPECT_THAT([] { Descriptor("/dev/full", O_WRONLY).write("x"); }, fails_with("the disk is full"));
}

TEST_F(Files, PipesAndDevicesDoNotHang) {
  ASSERT_EQ(mkfifo(at("pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { MappedFile{at("pipe")}; }, fails_with("not a regular file"));
  EXPECT_THAT([&] { write_file(at("pipe"), ""); }, fails_with("not a regular file"));
  EXPECT_THAT([&] { read_file(at("pipe")); }, fails_with("nothing writes to"));
  EXPECT_THAT([] { read_file("/dev/zero"); }, fails_with("not a regular file"));
}

TEST_F(Files, ReadsAPipeWhoseWriterComesLate) {
  ASSERT_EQ(mkfifo(at("pipe").c_str(), 0600), 0);
  const std::string sent(200'000, 'x');
  const std::jthread writer([&] { Descriptor(at("pipe"), O_WRONLY).write(sent); });
  EXPECT_EQ(read_file(at("pipe")), sent);
}

TEST_F(Files, ReleasedBytesStayReadable) {
  std::string bytes(100'000, 'x');
  write_file(at("a"), bytes);
  write_file(at("empty"), "");
  const MappedFile file(at("a"));
  file.release(file.bytes().substr(5, 50'000));
  file.release(bytes);
  EXPECT_EQ(file.bytes(), bytes);
  EXPECT_THAT(MappedFile(at("empty")).bytes(), IsEmpty());
}

TEST_F(Files, AFolderAppearsOnlyOnCommit) {
  {
    const StagedFolder dropped(at("out"));
    write_file(dropped.path() / "file", "bytes");
    EXPECT_FALSE(fs::exists(at("out")));
  }
  EXPECT_THAT(names(), IsEmpty());
  fs::create_directory(at("empty"));
  for (const char* name : {"new/parents/out", "slash/", "dot/.", "empty"}) {
    stage_one_file(at(name));
    EXPECT_THAT(names(name), ElementsAre("file")) << name;
  }
}

TEST_F(Files, TheWorkingFolderIsFilledInPlace) {
  const fs::path earlier = fs::current_path();
  fs::current_path(at(""));
  stage_one_file(".");
  EXPECT_TRUE(fs::exists("file"));
  fs::current_path(earlier);
  EXPECT_THAT(names(), ElementsAre("file"));
}

TEST_F(Files, OtherWorkIsNeverReplaced) {
  StagedFolder slower(at("out"));
  stage_one_file(at("out"));
  EXPECT_TRUE(fs::exists(slower.path()));
  EXPECT_THAT([&] { slower.commit(); }, fails_with("is not empty"));
  EXPECT_THAT([&] { StagedFolder{at("out")}; }, fails_with("is not empty"));
  EXPECT_THAT([&] { require_vacant(at("out/file")); }, fails_with("is not a folder"));
  EXPECT_THAT(names("out"), ElementsAre("file"));
}

TEST_F(Files, ADeadWritersLeavingsAreCleared) {
  const auto die_while_writing = [&] {
    const StagedFolder folder(at("out"));
    write_file(folder.path() / "half", "");
    _exit(0);
  };
  EXPECT_EXIT(die_while_writing(), testing::ExitedWithCode(0), "");
  ASSERT_EQ(names().size(), 1);
  fs::create_directory(at(".out.partial-notes"));
  stage_one_file(at("out"));
  EXPECT_THAT(names(), ElementsAre(".out.partial-notes", "out"));
}

}  // namespace
}  // namespace bistable
