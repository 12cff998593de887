#include "core/json.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "core/error.h"

namespace bistable {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string refusal(std::string_view text, size_t max_values = 1000) {
  try {
    parse_strict_json(text, "a.json", {.values = max_values});
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Json, KeepsKeyOrderAndSkipsABom) {
  EXPECT_EQ(dump_json(parse_json("\xEF\xBB\xBF{\"b\": 1, \"a\": [2]}", "a.json"), -1), R"({"b":1,"a":[2]})");
}

TEST(Json, NamesThePlaceButNotTheBytes) {
  const std::string message = refusal("{\n  \"key\": \"secret\xFF\"\n}");
  EXPECT_THAT(message, HasSubstr("a.json: line 2, column 17: not valid JSON"));
  EXPECT_THAT(message, Not(HasSubstr("secret")));
  EXPECT_THAT(refusal(""), HasSubstr("a.json: column 1"));
  EXPECT_THAT(refusal("1e999"), HasSubstr("too large"));
}

TEST(Json, RefusesTextHiddenBehindAZeroByte) {
  EXPECT_THAT(refusal(std::string("{}") + '\0' + "more"), HasSubstr("column 3: not valid JSON: a zero byte"));
}

TEST(Json, LimitsDepthButNotBracketsInStrings) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(refusal(nested(kMaxJsonDepth)), "accepted");
  EXPECT_THAT(refusal(nested(kMaxJsonDepth + 1)), HasSubstr("levels deep"));
  EXPECT_THROW(parse_json(nested(1'000'000), "a.json"), Error);
  EXPECT_EQ(refusal(R"("\")" + nested(100) + "\""), "accepted");
}

TEST(Json, StrictParsingRefusesRepeatedKeysHoweverSpelled) {
  EXPECT_THAT(refusal(R"({"a": 1, "b": {}, "\u0061": 2})"), HasSubstr("the key 'a' appears twice"));
  EXPECT_EQ(refusal(R"({"a": {"a": "a"}, "b": [{"a": 1}, {"a": ":"}]})"), "accepted");
}

TEST(Json, StrictParsingLimitsValues) {
  EXPECT_EQ(refusal("[1, 2, 3]", 4), "accepted");
  EXPECT_THAT(refusal("[1, 2, 3, 4]", 4), HasSubstr("more than 4 values"));
}

TEST(Json, AnOrderedObjectHasFewKeys) {
  nlohmann::json object;
  while (object.size() <= kMaxOrderedKeys) object[std::to_string(object.size())] = 0;
  EXPECT_EQ(parse_json<nlohmann::json>(object.dump(), "a.json"), object);
  EXPECT_THROW(parse_json(object.dump(), "a.json"), Error);
}

TEST(Json, TheGaugeSaysTheSameOfAnyPieces) {
  EXPECT_TRUE(rc::check([] {
    const auto text = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("{}[]:,\"\\a\n")));
    const auto outcome = [&](size_t step) -> std::string {
      try {
        JsonGauge gauge("a.json", {.values = 9, .keys = 2});
        for (size_t at = 0; at < text.size(); at += step) gauge(text.substr(at, step));
        return "accepted";
      } catch (const Error& error) {
        return error.what();
      }
    };
    RC_ASSERT(outcome(1) == outcome(text.size()));
  }));
}

TEST(Json, IsPrintedWithoutControls) {
  EXPECT_EQ(printable_json("\x1B\x7F\xC2\x9B\xE2\x80\xA8é"), "\"\\u001b\\u007f\\u009b\\u2028é\"\n");
}

TEST(Json, DumpsBrokenTextAsReplacementCharacters) { EXPECT_EQ(dump_json("é\xFF"), "\"é\uFFFD\""); }

TEST(Json, AnyTextIsParsedOrRefusedOnOneLine) {
  EXPECT_TRUE(rc::check([] {
    const auto text = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("{}[]:,\"\\a1 \n\x1B\xFF")));
    RC_ASSERT(refusal(text).find_first_of("\n\x1B\xFF") == std::string::npos);
  }));
}

}  // namespace
}  // namespace bistable
