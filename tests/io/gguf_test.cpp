#include "io/gguf.h"

#include <rapidcheck.h>

#include "support/errors.h"
#include "support/gguf_bytes.h"
#include "support/temp_folder.h"

namespace bistable {
namespace {

// With two rows of four bytes under each name.
std::string gguf_bytes(const std::vector<std::string>& keys, const std::vector<std::string>& names) {
  std::vector<GgufEntry> tensors;
  tensors.reserve(names.size());
  for (const std::string& name : names) tensors.push_back({name, {4, 2}, 0, 8});
  return gguf_file(keys, tensors, 'x');
}

class Gguf : public testing::Test {
 protected:
  GgufFiles open(const std::string& bytes, const char* name = "model.gguf") {
    write_file(folder.path() / name, bytes);
    return {folder.path() / name, [](uint32_t /*type*/, int64_t length) { return length; }};
  }
  auto opening(const std::string& bytes, const char* name = "model.gguf") {
    return [=, this] { return open(bytes, name).tensors().size(); };
  }

  TempFolder folder;
  std::string words = sized("words") + little_endian(9, 8, 2UL) + sized("one") + sized("two");
};

TEST_F(Gguf, ReadsKeysAndTensors) {
  const GgufFiles files = open(gguf_bytes({words, sized("half") + little_endian(6, 0.5F)}, {"a", "b"}));
  EXPECT_EQ(files.metadata().dump(), R"({"half":0.5,"words":["one","two"]})");
  EXPECT_THAT(files.tensors().at("b").shape, testing::ElementsAre(2, 4));
  EXPECT_EQ(files.tensors().at("b").bytes, "xxxxxxxx");
}

TEST_F(Gguf, RefusesWhatReadersWouldTakeDifferently) {
  EXPECT_THAT(opening(gguf_bytes({words, words}, {})), fails_with("in 'words': the key appears twice"));
  EXPECT_THAT(opening(gguf_bytes({}, {"a", "a"})), fails_with("the tensor 'a' appears twice"));
  EXPECT_THAT(opening(gguf_bytes({}, {std::string("a\0b", 3)})), fails_with("a zero byte"));
  EXPECT_THAT(opening(gguf_bytes({sized("general.alignment") + little_endian(4, 0)}, {"a"})),
              fails_with("power of two"));
  EXPECT_THAT(opening(gguf_bytes({sized("many") + little_endian(9, 0, 1UL << 40U)}, {})),
              fails_with("passes the limit"));
  EXPECT_THAT(opening(gguf_bytes({}, {"a"}), "m-00001-of-00002.gguf"), fails_with("do not agree with the file's name"));
}

TEST_F(Gguf, AnyDamageIsAnErrorOrLeavesTensorsInsideTheFile) {
  const std::string whole = gguf_bytes({words}, {"a", "b"});
  for (size_t length = 0; length < whole.size() - 24; ++length)
    EXPECT_THAT(opening(whole.substr(0, length)), fails_with("model.gguf"));
  EXPECT_TRUE(rc::check([&](uint8_t value) {
    std::string bytes = whole;
    bytes[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, whole.size()))] = static_cast<char>(value);
    try {
      const GgufFiles files = open(bytes);
      for (const auto& [name, tensor] : files.tensors()) RC_ASSERT(bytes.find(tensor.bytes) != std::string::npos);
    } catch (const Error& error) {
      RC_ASSERT(std::string_view(error.what()).find("model.gguf") != std::string_view::npos);
    }
  }));
}

}  // namespace
}  // namespace bistable
