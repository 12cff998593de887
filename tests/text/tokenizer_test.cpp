#include "text/tokenizer.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/unicode.h"
#include "text/byte_level.h"
#include "text/error_of.h"
#include "text/nfc.h"
#include "text/regex.h"

namespace bistable {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using Merges = std::vector<std::pair<std::string, std::string>>;

// Each byte's id is its value, and the merges' results follow.
json file_with(const Merges& merges = {}) {
  json file = json::parse(R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
                              "decoder": {"type": "ByteLevel"}, "model": {"type": "BPE", "merges": []}})");
  json& vocab = file["model"]["vocab"];
  for (int byte = 0; byte < 256; ++byte) vocab[text::spell_bytes(std::string(1, static_cast<char>(byte)))] = byte;
  for (const auto& [left, right] : merges) {
    vocab.emplace(left + right, vocab.size());
    file["model"]["merges"].push_back(json::array({left, right}));
  }
  return file;
}

Tokenizer load(json file, std::string_view patch = "{}") {
  file.merge_patch(json::parse(patch));
  return {file.dump(), "tokenizer.json"};
}

Tokenizer splitting_at(const std::string& pattern) {
  json file = file_with();
  const json split{{"type", "Split"}, {"behavior", "Isolated"}, {"pattern", {{"Regex", pattern}}}};
  file["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", {split, file["pre_tokenizer"]}}};
  return load(file);
}

std::vector<std::string> merge_by_rescanning(const std::string& word, const Merges& merges) {
  std::vector<std::string> parts;
  for (const char letter : word) parts.emplace_back(1, letter);
  for (auto merge = merges.begin(); merge != merges.end();) {
    const auto left = std::ranges::adjacent_find(
        parts, [&](const auto& first, const auto& second) { return first == merge->first && second == merge->second; });
    if (left == parts.end()) {
      ++merge;
      continue;
    }
    *left += left[1];
    parts.erase(left + 1);
    merge = merges.begin();
  }
  return parts;
}

TEST(Tokenizer, MergesAsRescanningDoes) {
  EXPECT_TRUE(rc::check([] {
    std::vector<std::string> tokens{"a", "b"};
    Merges merges;
    for (int count = *rc::gen::inRange(0, 20); count > 0; --count) {
      const std::pair merge{*rc::gen::elementOf(tokens), *rc::gen::elementOf(tokens)};
      if (std::ranges::count(merges, merge) != 0) continue;
      merges.insert(merges.begin() + *rc::gen::inRange<int64_t>(0, std::ssize(merges) + 1), merge);
      tokens.push_back(merge.first + merge.second);
    }
    const Tokenizer tokenizer = load(file_with(merges));
    const auto word = *rc::gen::container<std::string>(rc::gen::element('a', 'b'));
    Tokens expected;
    for (const auto& part : merge_by_rescanning(word, merges)) expected.push_back(tokenizer.find(part).value_or(-1));
    RC_ASSERT(tokenizer.encode(word) == expected);
  }));
}

TEST(Tokenizer, DecodingUndoesEncoding) {
  const Tokenizer tokenizer = load(file_with({{"a", "b"}, {"Ġ", "Ġ"}}));
  EXPECT_TRUE(rc::check([&](const std::string& bytes) {
    const std::string valid = to_valid_utf8(bytes);
    RC_ASSERT(tokenizer.decode(tokenizer.encode(valid)) == valid);
  }));
}

TEST(Tokenizer, DecodesBrokenCharactersAndUnknownIds) {
  EXPECT_EQ(load(file_with()).decode(Tokens{'a', 0xE2, 0x82, -1, 9999, 'b'}), "a\uFFFDb");
}

// Quadratic work on either of these would take minutes.
TEST(Tokenizer, HandlesVeryLongRuns) {
  EXPECT_EQ(load(file_with({{"a", "a"}, {"aa", "aa"}})).encode(std::string(400'000, 'a')), Tokens(100'000, 257));
  std::string marks;
  for (int count = 0; count < 100'000; ++count) marks += "\u0301\u0323";
  EXPECT_THAT(text::to_nfc(marks), testing::AllOf(StartsWith("\u0323\u0323"), testing::EndsWith("\u0301\u0301")));
}

TEST(Tokenizer, MergesAcrossAMissingByte) {
  EXPECT_THAT(load(file_with({{"a", "b"}}), R"({"model": {"vocab": {"x": null}}})").encode("axb"), ElementsAre(256));
}

TEST(Tokenizer, AddsAndSkipsSpecialTokens) {
  const Tokenizer tokenizer = load(file_with(), R"({
    "added_tokens": [{"id": 256, "content": "<s>", "special": true}],
    "post_processor": {"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [256]}},
                       "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]}})");
  EXPECT_THAT(tokenizer.encode("a<s>"), ElementsAre('a', 256));
  EXPECT_THAT(tokenizer.encode("a", true), ElementsAre(256, 'a'));
  EXPECT_EQ(tokenizer.decode(Tokens{256, 'a'}), "a");
  EXPECT_EQ(tokenizer.decode(Tokens{256, 'a'}, false), "<s>a");
  EXPECT_EQ(tokenizer.find("<s>"), 256);
  EXPECT_EQ(tokenizer.find("</s>"), std::nullopt);
  EXPECT_EQ(tokenizer.size(), 257);
}

TEST(Tokenizer, RefusesTextThatIsNotUtf8) {
  EXPECT_THAT(error_of([] { return load(file_with()).encode("a\xFF"); }), HasSubstr("not UTF-8"));
}

TEST(Tokenizer, NamesWhatIsWrongWithAFile) {
  const Merges cases{
      {R"({"normalizer": {"type": "NFKC"}})", R"(normalizer: 'NFKC' is not supported)"},
      {R"({"pre_tokenizer": {"type": "Whitespace"}})", R"(pre_tokenizer: 'Whitespace' is not supported)"},
      {R"({"pre_tokenizer": null})", "model.byte_fallback: is needed without ByteLevel"},
      {R"({"post_processor": {"type": "BertProcessing"}})", R"(post_processor: 'BertProcessing' is not supported)"},
      {R"({"decoder": {"type": "Sequence", "decoders": [{"type": "CTC"}]}})", R"(decoder.decoders[0]: 'CTC')"},
      {R"({"model": {"type": "Unigram"}})", R"(model: 'Unigram' is not supported)"},
      {R"({"model": {"byte_fallback": true}})", "model.byte_fallback: is not supported"},
      {R"({"model": {"dropout": 0.1}})", "model.dropout: is not supported"},
      {R"({"model": {"end_of_word_suffix": "</w>"}})", "model.end_of_word_suffix: is not supported"},
      {R"({"model": {"vocab": {"zz": 4000000000}}})", "model.vocab.zz: expected an id"},
      {R"({"model": {"vocab": {"zz": 97}}})", "model.vocab.zz: the id 97 is used twice"},
      {R"({"model": {"merges": ["a b"]}})", R"(model.merges[0]: 'ab' is not in the vocabulary)"},
      {R"({"model": {"merges": ["a"]}})", "model.merges[0]: expected two tokens"},
      {R"({"model": 1})", "model: expected an object"},
      {R"({"added_tokens": [{"id": 300, "content": "<s>"}]})", "added_tokens[0]: has the id 300"},
  };
  for (const auto& [patch, message] : cases) {
    EXPECT_THAT(error_of([&text = patch] { return load(file_with(), text); }),
                StartsWith("tokenizer.json: " + message));
  }
}

TEST(Tokenizer, RefusesPatternsThatPcre2ReadsDifferently) {
  for (const char* pattern : {R"(\w+)", R"(\h)", "^a", "a{1,2}+", "[a[b]]", "[a&&b]", "(?m:.)", "(*ACCEPT)", "a\\"}) {
    EXPECT_THAT(error_of([&] { return splitting_at(pattern); }), HasSubstr("is not supported")) << pattern;
  }
  EXPECT_THAT(error_of([] { return splitting_at("(a"); }), HasSubstr("pattern: bad regular expression"));
}

TEST(Tokenizer, StopsAPatternThatExplodes) {
  EXPECT_THAT(error_of([] { return splitting_at("(a|aa)+[bc]").encode(std::string(80, 'a')); }),
              HasSubstr("too much work"));
}

TEST(Tokenizer, FindsMatchesAfterLongGaps) {
  for (size_t gap = 20; gap < 45; ++gap) {
    std::string text;
    while (text.size() < 3 * gap) text += "東";
    text += "12" + text + "3";
    EXPECT_THAT(text::Regex("\\d+", "pattern").matches(text), ElementsAre("12", "3"));
  }
}

}  // namespace
}  // namespace bistable
