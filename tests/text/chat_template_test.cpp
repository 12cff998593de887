#include "text/chat_template.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "core/unicode.h"
#include "text/error_of.h"

namespace bistable {
namespace {

using testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

std::string render(const std::optional<std::string>& code, const Json& config = Json::object(),
                   const std::string& content = "Hello") {
  const auto loaded = ChatTemplate::load(config, code, "model");
  const std::vector<Message> messages{{"user", content}};
  return loaded ? loaded->render(messages, true) : "no template";
}

std::string repeated(std::string_view text, int times) {
  std::string out;
  while (times-- > 0) out += text;
  return out;
}

void expect_errors(const Cases& cases) {
  for (const auto& [code, message] : cases) {
    EXPECT_THAT(error_of([&text = code] { return render(text); }), HasSubstr(message)) << code.substr(0, 200);
  }
}

TEST(ChatTemplate, FindsTheTemplate) {
  EXPECT_EQ(render(std::nullopt), "no template");
  EXPECT_EQ(render(std::nullopt, {{"chat_template", "key"}}), "key");
  EXPECT_EQ(render("file", {{"chat_template", "key"}}), "file");
  Json named = Json::parse(R"({"chat_template": [{"name": "rag", "template": "a"}]})");
  EXPECT_THAT(error_of([&] { return render(std::nullopt, named); }), HasSubstr("model/tokenizer_config.json"));
  named["chat_template"].push_back({{"name", "default"}, {"template", "b"}});
  EXPECT_EQ(render(std::nullopt, named), "b");
}

TEST(ChatTemplate, SeesSpecialTokensInBothForms) {
  const Json config = Json::parse(R"({"bos_token": "<s>", "eos_token": {"content": "</s>"}, "pad_token": null})");
  EXPECT_EQ(render("{{ bos_token }}{{ eos_token }}{{ pad_token is defined }}", config), "<s></s>False");
  EXPECT_EQ(special_token(config, "unk_token"), std::nullopt);
}

TEST(ChatTemplate, PinsTheDate) {
  EXPECT_EQ(render("{{ date_string }}, {{ strftime_now('%A %Y-%m-%d') }}"), "26 Jul 2024, Friday 2024-07-26");
}

TEST(ChatTemplate, NeverReadsAMessageAsCode) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const std::string content = "{{ 1 }}" + to_valid_utf8(bytes);
    RC_ASSERT(render("{{ messages[0].content }}", {}, content) == content);
    RC_ASSERT(Json::parse(render("{{ messages[0].content | tojson(ensure_ascii=true) }}", {}, content)) == content);
  }));
  EXPECT_THAT(error_of([] { return render("", {}, "\xFF"); }), HasSubstr("message 1 is not UTF-8"));
}

TEST(ChatTemplate, ErrorsNameTheFileAndLine) {
  expect_errors({
      {"\n\n{{ raise_exception('no\\nway') }}", "model/chat_template.jinja: line 3: the template raised 'no\\x0away'"},
      {"{% if false %}\n{% elif a.b %}{% endif %}", "line 2: cannot look into the undefined 'a'"},
      {"{% if true %}\nx", "line 2: expected 'endif', but found the end of the template"},
      {"{% endfor %}", "unexpected 'endfor'"},
      {"{{ 'a }}", "a string is never closed"},
      {"{# a", "a comment is never closed"},
      {"{% break %}", "outside a loop"},
      {"{{ '\\ud800' }}", "names no character"},
      {"\xFF", "not UTF-8"},
  });
}

TEST(ChatTemplate, RefusesFeaturesByName) {
  expect_errors({
      {"{% macro f() %}{% endmacro %}", "the tag 'macro' is not supported"},
      {"{% include 'other' %}", "the tag 'include' is not supported"},
      {"{{ messages | sort }}", "the filter 'sort' is not supported"},
      {"{{ 1 is escaped }}", "the test 'escaped' is not supported"},
      {"{{ 'a'.zfill(3) }}", "the method 'zfill' of a string is not supported"},
      {"{{ messages[0].items }}", "the method 'items' without calling it"},
      {"{{ lipsum() }}", "lipsum"},
      {"{{ 1.5 }}", "the number '1.5' is not supported"},
      {"{{ 1 / 2 }}", "the operator '/' is not supported"},
      {"{{ 1 < 2 < 3 }}", "a chained comparison is not supported"},
      {"{{ 'é' | upper }}", "beyond ASCII"},
      {"{{ strftime_now('%j') }}", "'%j' in a date format"},
  });
  EXPECT_EQ(render("{% if tools %}{{ (tools | sort).pop() / 1.5 }}{% endif %}unused"), "unused");
}

TEST(ChatTemplate, BoundsWhatATemplateCanAskFor) {
  const auto growing = [](std::string_view start, std::string_view next) {
    return fmt::format("{{% set n = namespace(v={}) %}}{{% for i in range(99) %}}{{% set n.v = {} %}}{{% endfor %}}",
                       start, next);
  };
  expect_errors({
      {std::string(2 << 20, 'a'), "the template is larger than"},
      {"{{ " + repeated("(", 9999) + "}}", "nested more than"},
      {"{{ " + repeated("not ", 9999) + "1 }}", "nested more than"},
      {"{{ " + repeated("-", 9999) + "1 }}", "nested more than"},
      {"{% for " + repeated("(", 9999) + "%}", "nested more than"},
      {repeated("{% if 1 %}", 9999), "nested more than"},
      {"{{ 1" + repeated(" + 1", 9999) + " }}", "chains more than"},
      {"{{ range(9999999) }}", "a range has more than"},
      {"{{ ('a' * 9999) * 9999999999 }}", "larger than"},
      {"{% for i in range(9999) %}{{ 'a' * 9999 }}{% endfor %}", "larger than"},
      {"{% set r = range(9999) %}{% for i in r %}{% for j in r %}{% endfor %}{% endfor %}", "too much work"},
      {growing("'a'", "n.v + n.v"), "larger than"},
      {growing("[]", "[n.v, n.v]"), "larger than"},
      {growing("[]", "[n.v]"), "nested more than"},
      {growing("2", "n.v * n.v"), "does not fit"},
      {growing("0", "n"), "a namespace inside another value"},
  });
}

TEST(ChatTemplate, AnyExpressionGivesTextOrAnErrorWithItsPlace) {
  const std::vector<std::string> terms{"messages", "messages[0]", "x", "none", "-1", "0", "''", "'aé'", "(1, 2)", "{}"};
  const std::vector<std::string> forms{"(@ + #)",
                                       "(@ * #)",
                                       "(@ % #)",
                                       "(@ in #)",
                                       "(@ < #)",
                                       "@[#]",
                                       "@[#:]",
                                       "@[::#]",
                                       "[@, #]",
                                       "{#: @}",
                                       "@.split(#)",
                                       "@.get(#)",
                                       "range(@, #)",
                                       "(@ | join(#))",
                                       "(@ | last)",
                                       "(@ | list)",
                                       "(@ | tojson(1, #))",
                                       "(@ | trim(#))",
                                       "@ #",
                                       "(@ | selectattr(#))",
                                       "@ }}{% #"};
  EXPECT_TRUE(rc::check([&] {
    for (int round = 0; round < 30; ++round) {
      std::string code = *rc::gen::elementOf(terms);
      for (int depth = 0; depth <= round % 3; ++depth) {
        const std::string inner = std::exchange(code, *rc::gen::elementOf(forms));
        if (const size_t at = code.find('#'); at != std::string::npos) code.replace(at, 1, *rc::gen::elementOf(terms));
        code.replace(code.find('@'), 1, inner);
      }
      std::string out;
      const std::string error = error_of([&] { return out = render("{{ " + code + " }}"); });
      RC_ASSERT(is_utf8(out));
      RC_ASSERT(error.empty() || error.starts_with("model/chat_template.jinja: line 1: "));
    }
  }));
}

}  // namespace
}  // namespace bistable
