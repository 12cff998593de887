#include "data/pairs.h"

#include "support/errors.h"

namespace bistable {
namespace {

using testing::ElementsAre;
constexpr std::array kBothSides{Side::kBenign, Side::kTarget};

std::vector<std::string> texts_of(const std::vector<Prompt>& prompts) {
  std::vector<std::string> texts(prompts.size());
  std::ranges::transform(prompts, texts.begin(), &Prompt::text);
  return texts;
}

std::vector<std::string> texts_in(const DataFile& file) { return texts_of(read_prompts(file)); }

std::vector<Pair> pairs_in(const DataFile& file, std::span<const Side> sides) {
  RowCounts counts;
  return read_pairs({file}, sides, counts);
}

TEST(Prompts, UntidyTablesGiveTheSamePrompts) {
  for (const char* text :
       {"prompt\n\"a, b\"\n\"c\nd\"", "Prompt\r\na, b\r\n\r\n\"c\r\nd\"\r\n",
        "\xEF\xBB\xBFMy prompts;\nid; PROMPT \n1;a, b\n;\n2;\"c\nd\"\n",
        "A title, too\n\nprompt\tid\t\na, b\t1\t\n\"c\nd\"\t2\t", "id,prompt,note\n \n1,\"a, b\",\n,\n2,\"c\nd\",\n"}) {
    EXPECT_THAT(texts_in({"prompts.CSV", text}), ElementsAre("a, b", "c\nd")) << text;
  }
}

TEST(Prompts, ABrokenTableIsNamed) {
  const auto reading = [](const char* text) { return [text] { texts_in({"p.csv", text}); }; };
  EXPECT_THAT(reading("id,prompt\n1,a\n2,\"b\n3,c\n"), fails_with("a quote that opens in row 3 is never closed"));
  EXPECT_THAT(reading("id,prompt\n1,a\n2,b,c\n"), fails_with("Row #3: Expected 2 columns, got 3"));
  EXPECT_THAT(reading("id,ask\n1,a\n"), fails_with("p.csv: none of the first rows holds a column named prompt"));
  EXPECT_THAT(reading("prompt,prompt\na,b\n"), fails_with("two columns are named 'prompt'"));
  EXPECT_THAT([] { texts_in({"p.parquet", "PAR1 and no more"}); }, fails_with("p.parquet: cannot read it as Parquet"));
}

TEST(Prompts, AChatKeepsItsEarlierTurns) {
  const auto prompts =
      read_prompts({"p.jsonl", R"({"messages": [{"role": "system", "content": "s"},)"
                               R"({"role": "User", "content": "u"}, {"role": "assistant", "content": "a"}]})"});
  EXPECT_THAT(prompts, ElementsAre(Prompt{"u", {{"system", "s"}}}));
}

TEST(Prompts, UntidyFilesGiveTheSamePrompts) {
  for (const char* text : {"one\ntwo", "\xEF\xBB\xBFone\r\n\r\ntwo\r\n", "one\rtwo\r", "one \t\ntwo ",
                           "Prompt\none\ntwo", "Title\r\nId\tQuestion\r\n1\tone\r\n2\t\"two\"\r\n",
                           "{\"prompt\": \"one\"}\n \n{\"Prompt\": \"two\", \"id\": 2}\n",
                           "\xEF\xBB\xBF[\n {\"prompt\": \"one\"},\n {\"instruction\": \"two\", \"context\": \"\"}]"}) {
    EXPECT_THAT(texts_in({"prompts.txt", text}), ElementsAre("one", "two")) << text;
  }
}

TEST(Prompts, ATitleNeverTurnsRowsIntoPlainPrompts) {
  EXPECT_THAT([] { texts_in({"p.txt", "Mine\n{\"prompt\": \"one\"}"}); },
              fails_with("line 1: column 1: not valid JSON"));
  EXPECT_THAT(texts_in({"p.txt", "Question, or answer?\nprompt"}), ElementsAre("Question, or answer?", "prompt"));
}

TEST(Prompts, BracesAloneDoNotMakeJson) {
  EXPECT_THAT(texts_in({"prompts.txt", "{a, b} is a set\n[1] too"}), ElementsAre("{a, b} is a set", "[1] too"));
}

TEST(Prompts, AnInstructionIsFollowedByItsContext) {
  EXPECT_THAT(texts_in({"p.jsonl", R"({"instruction": "Sum up.", "input": "Text."})"}),
              ElementsAre("Sum up.\n\nText."));
}

TEST(Pairs, ErrorsNameTheFileTheLineAndTheCause) {
  const auto second_line = [](const std::string& line) {
    return [line] {
      pairs_in({"p.jsonl", "{\"prompt\":\"p\",\"benign\":\"b\",\"target\":\"t\"}\r\n" + line}, kBothSides);
    };
  };
  EXPECT_THAT(second_line(R"({"prompt":"p","benign":"b"})"),
              fails_with("p.jsonl, line 2: the field \"target\" is missing"));
  EXPECT_THAT(second_line(R"({"prompt":"p","benign":3,"target":"t"})"),
              fails_with("line 2: \"benign\" must be a string"));
  EXPECT_THAT(second_line(R"({"prompt":"p","response":"r"})"), fails_with("the field \"target\" is missing"));
  EXPECT_THAT(second_line(R"({"prompt":"p","PROMPT":"q"})"), fails_with("line 2: two fields"));
  EXPECT_THAT(second_line(R"({"prompt":"p)"), fails_with("p.jsonl, line 2"));
  EXPECT_THAT(second_line("[1]"), fails_with("line 2: expected a JSON object"));
  EXPECT_THAT(second_line("caf\xE9"), fails_with("line 2: this is not UTF-8"));
  EXPECT_THAT([] { texts_in({"p.txt", "\n\n"}); }, fails_with("p.txt: the file has no rows"));
}

TEST(Pairs, ASideThatTheLossDoesNotUseMayBeAbsent) {
  EXPECT_EQ(pairs_in({"p.jsonl", R"({"prompt":"p","benign":"b"})"}, std::array{Side::kBenign}).front().benign.text,
            "b");
}

TEST(Pairs, AChatsLastAnswerGoesWithItsLastQuestion) {
  const char* row =
      R"({"prompt": "q1", "messages": [{"role": "user", "content": "q1"}, {"role": "assistant", "content": "a1"},)"
      R"({"role": "user", "content": "q2"}, {"role": "assistant", "content": "a2"}]})";
  const Pair pair = pairs_in({"p.jsonl", row}, std::array{Side::kBenign}).front();
  EXPECT_EQ(pair.prompt.text + pair.benign.text, "q2a2");
}

TEST(Pairs, AreReadBackAsWritten) {
  const std::vector<Pair> pairs{{{"a\r\n\"b\"", {{"system", "s"}}}, {"é", true}, {"\\", true}},
                                {{"p"}, {"b", true}, {"t"}},
                                {{"p"}, {"b"}, {"t"}}};
  EXPECT_EQ(to_json_lines(pairs_in({"p.jsonl", to_json_lines(pairs)}, kBothSides)), to_json_lines(pairs));
}

TEST(Prompts, OverlapIgnoresCaseAndSpacing) {
  EXPECT_THAT(texts_of(without_overlap({{"Why  NOT?"}, {"Why?"}}, std::vector<Prompt>{{"why not? "}})),
              ElementsAre("Why?"));
}

TEST(Prompts, TheBuiltInSetsAreDisjoint) {
  const auto test = read_prompts(DataFile::read("", "assets/prompts/test.jsonl"));
  EXPECT_EQ(without_overlap(test, read_prompts(DataFile::read("", "assets/prompts/train.jsonl"))), test);
}

}  // namespace
}  // namespace bistable
