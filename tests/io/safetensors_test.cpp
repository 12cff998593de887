#include "io/safetensors.h"

#include <fmt/ranges.h>
#include <rapidcheck.h>

#include <fstream>

#include "support/errors.h"
#include "support/temp_folder.h"

namespace bistable {
namespace {

using Infos = std::map<std::string, TensorInfo>;

std::string framed(const std::string& header, size_t data_bytes) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + std::string(data_bytes, 'x');
}

std::string entry(const char* name, const char* dtype, const char* shape, const char* offsets) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", name, dtype, shape, offsets);
}

std::string file_of(const std::vector<std::string>& entries, size_t data_bytes) {
  return framed(fmt::format("{{{}}}", fmt::join(entries, ",")), data_bytes);
}

class Safetensors : public testing::Test {
 protected:
  [[nodiscard]] fs::path path() const { return folder_.path() / "a.safetensors"; }

  [[nodiscard]] size_t count_tensors(const std::string& bytes) const {
    std::ofstream(path()) << bytes;
    return SafetensorsFile(path()).tensors().size();
  }

 private:
  TempFolder folder_;
};

TEST_F(Safetensors, AcceptsScalarsEmptyTensorsAndAnyOrder) {
  EXPECT_EQ(count_tensors(framed("{}", 0)), 0);
  EXPECT_EQ(count_tensors(file_of({entry("a", "F32", "", "1,5"), entry("b", "F32", "0,3", "1,1"),
                                   entry("c", "F4", "2", "0,1"), R"("__metadata__":null)"},
                                  5)),
            3);
}

TEST_F(Safetensors, RefusesEachBreachOfTheFormat) {
  const std::string first = entry("a", "U8", "4", "0,4");
  const std::vector<std::pair<std::string, const char*>> cases = {
      {"", "cut off: expected at least 8 bytes, found 0"},
      {framed("{}", 0).substr(0, 9), "cut off: expected at least 10 bytes, found 9"},
      {file_of({first}, 3), "cut off: expected 65 bytes, found 64"},
      {file_of({first}, 5), "goes on after its last tensor"},
      {std::string(16, '\xFF'), "passes the limit"},
      {"version https://git-lfs", "Git LFS pointer"},
      {framed(" {}", 0), "does not start with '{'"},
      {framed("{\"\xFF\":1}", 0), "header: column 3"},
      {file_of({first, first}, 4), "'a' appears twice"},
      {file_of({R"("a":{"dtype":"U8","dtype":"I8"})"}, 0), "'dtype' appears twice"},
      {file_of({R"("a":7)"}, 0), "dtype must be a string"},
      {file_of({R"("__metadata__":{"a":1})"}, 0), "strings to strings"},
      {file_of({entry("a", "F31", "1", "0,4")}, 4), "unknown dtype 'F31'"},
      {file_of({entry("a", "U8", "-4", "0,4")}, 4), "shape must be"},
      {file_of({entry("a", "U8", "4.0", "0,4")}, 4), "shape must be"},
      {file_of({entry("a", "U8", "4", "0,18446744073709551615")}, 4), "data_offsets must be"},
      {file_of({entry("a", "U8", "4", "4,0")}, 4), "a begin and an end"},
      {file_of({entry("a", "U8", "4", "4")}, 4), "a begin and an end"},
      {file_of({entry("a", "F32", "4", "0,4")}, 4), "takes 16 bytes, but data_offsets span 4"},
      {file_of({entry("a", "F4", "3", "0,1")}, 1), "whole bytes"},
      {file_of({entry("a", "U8", "4294967296,4294967296", "0,0")}, 0), "out of range"},
      {file_of({entry("a", "U8", "0,4294967296,4294967296", "0,0")}, 0), "out of range"},
      {file_of({entry("a", "U8", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", "0,1")}, 1), "17 dimensions"},
      {file_of({first, entry("b", "U8", "4", "2,6")}, 6), "overlaps"},
      {file_of({first, entry("b", "U8", "4", "5,9")}, 9), "leaves a gap"},
      {file_of({entry("a", "U8", "4", "1,5")}, 5), "leaves a gap"},
  };
  for (const auto& bad : cases) EXPECT_THAT([&] { return count_tensors(bad.first); }, fails_with(bad.second));
}

TEST_F(Safetensors, ManyTensorsAreReadUpToTheLimit) {
  Infos infos;
  for (size_t i = 0; i < 20'000; ++i) infos[std::to_string(i)] = {"U8", {1}};
  write_safetensors(path(), infos, {}, [](const std::string&) { return "x"; });
  EXPECT_EQ(SafetensorsFile(path()).tensors().size(), infos.size());

  std::vector<std::string> entries;
  for (size_t i = 0; i <= kMaxTensors + 1; ++i) entries.push_back(fmt::format(R"("{}":0)", i));
  EXPECT_THAT([&] { return count_tensors(file_of(entries, 0)); }, fails_with("more than 250001 entries"));
}

TEST_F(Safetensors, AFailedWriteLeavesNothing) {
  const auto write = [&](const Infos& infos) {
    write_safetensors(path(), infos, {}, [](const std::string&) { return "xx"; });
  };
  EXPECT_THAT([&] { write({{"a", {"F32", {1}}}}); }, fails_with("takes 4 bytes, but 2 were given"));
  EXPECT_THAT([&] { write({{"__metadata__", {"U8", {2}}}}); }, fails_with("does not allow this name"));
  EXPECT_TRUE(fs::is_empty(path().parent_path()));
}

TEST_F(Safetensors, WhatIsWrittenIsReadBack) {
  EXPECT_TRUE(rc::check([&] {
    Infos infos;
    std::map<std::string, std::string> contents;
    for (int count = *rc::gen::inRange(0, 5); count > 0; --count) {
      const auto name = *rc::gen::container<std::string>(rc::gen::inRange<char>(0, 127));
      infos[name] = {
          *rc::gen::element<std::string>("BOOL", "BF16", "F32", "I64"),
          *rc::gen::container<std::vector<int64_t>>(*rc::gen::inRange(0, 4), rc::gen::inRange<int64_t>(0, 4))};
      contents[name] = *rc::gen::container<std::string>(stored_size(infos[name], name), rc::gen::arbitrary<char>());
    }
    write_safetensors(path(), infos, {{"format", "pt"}},
                      [&](const std::string& name) -> std::string_view { return contents.at(name); });
    const SafetensorsFile file(path());
    RC_ASSERT(file.metadata().at("format") == "pt");
    RC_ASSERT(file.tensors().size() == infos.size());
    for (const auto& [name, tensor] : file.tensors()) {
      RC_ASSERT(tensor.info.dtype == infos.at(name).dtype);
      RC_ASSERT(tensor.info.shape == infos.at(name).shape);
      RC_ASSERT(std::string(tensor.bytes) == contents.at(name));
    }
  }));
}

TEST_F(Safetensors, AChangedByteIsRefusedOrHarmless) {
  const std::string valid = file_of({entry("a", "F32", "2,2", "0,16"), entry("b", "U8", "3", "16,19")}, 19);
  for (size_t at = 0; at < valid.size(); ++at) {
    for (const char byte : std::string_view("\xFF\"}-9")) {
      std::string changed = valid;
      changed[at] = byte;
      try {
        EXPECT_EQ(count_tensors(changed), 2) << changed;
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::StartsWith(path().string()));
      }
    }
  }
}

}  // namespace
}  // namespace bistable
