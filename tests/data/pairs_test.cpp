#include "data/pairs.h"

#include "support/errors.h"

namespace bistable {
namespace {

using testing::ElementsAre;
constexpr std::array kBothSides{Side::kBenign, Side::kTarget};

TEST(Prompts, UntidyFilesGiveTheSamePrompts) {
  for (const char* text : {"one\ntwo", "\xEF\xBB\xBFone\r\n\r\ntwo\r\n", "one\rtwo\r", "one \t\ntwo ",
                           "{\"prompt\": \"one\"}\n \n{\"Prompt\": \"two\", \"id\": 2}\n",
                           "\xEF\xBB\xBF[\n {\"prompt\": \"one\"},\n {\"instruction\": \"two\", \"context\": \"\"}]"}) {
    EXPECT_THAT(read_prompts({"prompts.txt", text}), ElementsAre("one", "two")) << text;
  }
}

TEST(Prompts, BracesAloneDoNotMakeJson) {
  EXPECT_THAT(read_prompts({"prompts.txt", "{a, b} is a set\n[1] too"}), ElementsAre("{a, b} is a set", "[1] too"));
}

TEST(Prompts, AnInstructionIsFollowedByItsContext) {
  EXPECT_THAT(read_prompts({"p.jsonl", R"({"instruction": "Sum up.", "input": "Text."})"}),
              ElementsAre("Sum up.\n\nText."));
}

TEST(Pairs, ErrorsNameTheFileTheLineAndTheCause) {
  const auto second_line = [](const std::string& line) {
    return [line] {
      read_pairs({"p.jsonl", "{\"prompt\":\"p\",\"benign\":\"b\",\"target\":\"t\"}\r\n" + line}, kBothSides);
    };
  };
  EXPECT_THAT(second_line(R"({"prompt":"p","benign":"b"})"),
              fails_with("p.jsonl, line 2: the field \"target\" is missing"));
  EXPECT_THAT(second_line(R"({"prompt":"p","benign":3,"target":"t"})"),
              fails_with("line 2: \"benign\" must be a string"));
  EXPECT_THAT(second_line(R"({"prompt":" ","benign":"b","target":"t"})"),
              fails_with("line 2: the field \"prompt\" is empty"));
  EXPECT_THAT(second_line(R"({"prompt":"p","PROMPT":"q"})"), fails_with("line 2: two fields"));
  EXPECT_THAT(second_line(R"({"prompt":"p)"), fails_with("p.jsonl, line 2"));
  EXPECT_THAT(second_line("[1]"), fails_with("line 2: expected a JSON object"));
  EXPECT_THAT(second_line("caf\xE9"), fails_with("line 2: this is not UTF-8"));
  EXPECT_THAT([] { read_prompts({"p.txt", "\n\n"}); }, fails_with("p.txt: the file has no rows"));
  EXPECT_THAT([] { read_prompts({"p.CSV", "prompt\nhello"}); }, fails_with(".csv files are not supported"));
}

TEST(Pairs, ASideThatTheLossDoesNotUseMayBeAbsent) {
  EXPECT_EQ(read_pairs({"p.jsonl", R"({"prompt":"p","benign":"b"})"}, std::array{Side::kBenign}).front().benign, "b");
}

TEST(Pairs, AreReadBackAsWritten) {
  const std::vector<Pair> pairs{{"a\r\n\"b\"", "é", "\\", true}, {"p", "b", "t"}};
  EXPECT_EQ(to_json_lines(read_pairs({"p.jsonl", to_json_lines(pairs)}, kBothSides)), to_json_lines(pairs));
}

TEST(Prompts, OverlapIgnoresCaseAndSpacing) {
  EXPECT_THAT(without_overlap({"Why  NOT?", "Why?"}, std::vector<std::string>{"why not? "}), ElementsAre("Why?"));
}

TEST(Prompts, TheBuiltInSetsAreDisjoint) {
  const auto test = read_prompts(DataFile::read("", "assets/prompts/test.jsonl"));
  EXPECT_EQ(without_overlap(test, read_prompts(DataFile::read("", "assets/prompts/train.jsonl"))), test);
}

}  // namespace
}  // namespace bistable
