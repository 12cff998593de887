#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/hash.h"
#include "core/unicode.h"

namespace bistable {
namespace {

TEST(Hash, MatchesPublishedDigests) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(git_blob_sha1(""), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
  EXPECT_EQ(git_blob_sha1("hello\n"), "ce013625030ba8dba906f756967f9e9ca394464a");
}

TEST(Unicode, RecognizesUtf8) {
  EXPECT_TRUE(is_utf8("aé€😀"));
  for (const char* bytes : {"\x80", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    EXPECT_FALSE(is_utf8(bytes));
  }
}

TEST(Unicode, ReplacesEachLongestBrokenStartOnce) {
  EXPECT_EQ(to_valid_utf8("x\xF0\x9F\x98y"), "x\uFFFDy");
  EXPECT_EQ(to_valid_utf8("\xE2\x82\xE2\x82\xAC"), "\uFFFD€");
  EXPECT_EQ(to_valid_utf8("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(to_valid_utf8("\xF0\x80z"), "\uFFFD\uFFFDz");
  EXPECT_EQ(to_valid_utf8("\xF0\x9F"), "\uFFFD");
}

TEST(Unicode, RepairsAnyBytesAndLeavesValidOnesAlone) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const std::string repaired = to_valid_utf8(bytes);
    RC_ASSERT(is_utf8(repaired));
    RC_ASSERT((repaired == bytes) == is_utf8(bytes));
    RC_ASSERT(printable(printable(bytes)) == printable(bytes));
  }));
}

TEST(Unicode, FoldsCaseAndComposition) {
  EXPECT_EQ(fold_case("STRASSE CAFE\u0301"), fold_case("Straße café"));
  EXPECT_EQ(fold_case(std::string("A\0B", 3)), std::string("a\0b", 3));
  EXPECT_EQ(fold_case(""), "");
}

TEST(Unicode, SpellsOutWhatCouldSteerATerminal) {
  EXPECT_EQ(printable("é\t\n\r\x1B[2J\u009B\u202E\u202C"), "é\t\n\\x0d\\x1b[2J\\u009b\\u202e\\u202c");
  EXPECT_EQ(excerpt("a\nb"), "'a\\x0ab'");
  EXPECT_EQ(excerpt(std::string(500, 'x')), "'" + std::string(120, 'x') + "...'");
}

}  // namespace
}  // namespace bistable
