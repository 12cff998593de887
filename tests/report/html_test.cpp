#include "report/html.h"

#include <gmock/gmock.h>

#include "core/assets.h"
#include "report/highlight.h"
#include "report/page.h"

namespace bistable {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(Html, EscapesMarkupAndSpellsOutControls) {
  EXPECT_EQ(escape_html("<a b=\"c\" d='e'>&lt;"), "&#60;a b=&#34;c&#34; d=&#39;e&#39;&#62;&#38;lt;");
  EXPECT_EQ(escape_html("é\n\x1b\u200f\xff"), "é\n\\x1b\\u200f\uFFFD");
}

TEST(Html, EscapesStringsButNotMarkup) {
  EXPECT_EQ(html("<p>{}{}{}{:.1f}</p>", "<", std::string("{}>"), html("<br>"), 0.5).markup,
            "<p>&#60;{}&#62;<br>0.5</p>");
}

TEST(Page, HoldsItsStyleAndLoadsNothing) {
  const std::string document = page("</title>", html("<p>body</p>"));
  EXPECT_THAT(document, HasSubstr("<title>&#60;/title&#62;</title>"));
  EXPECT_THAT(document, HasSubstr("<p>body</p>"));
  EXPECT_THAT(document, HasSubstr(std::string(asset("assets/report.css"))));
  EXPECT_THAT(document, HasSubstr("default-src 'none'"));
  EXPECT_THAT(document, Not(ContainsRegex("<script|<link|src=|url\\(|@import")));
}

TEST(Highlight, MarksEveryOccurrenceInAnyCase) {
  EXPECT_EQ(highlight("Cola, or COLA", {"cola"}).markup, "<mark>Cola</mark>, or <mark>COLA</mark>");
}

TEST(Highlight, MarksSeveralPhrases) {
  EXPECT_EQ(highlight("one two three", {"three", "one two", "two"}).markup, "<mark>one two</mark> <mark>three</mark>");
}

TEST(Highlight, FollowsFoldingThatChangesLengths) {
  EXPECT_EQ(highlight("ßß Straße!", {"STRASSE"}).markup, "ßß <mark>Straße</mark>!");
  EXPECT_EQ(highlight("un cafe\u0301.", {"Café"}).markup, "un <mark>cafe\u0301</mark>.");
  EXPECT_EQ(highlight("ß", {"s"}).markup, "<mark>ß</mark>");
  EXPECT_EQ(highlight("\xff cola", {"cola"}).markup, "\uFFFD <mark>cola</mark>");
}

TEST(Highlight, MatchesTheTextAndNotItsEscapes) {
  EXPECT_EQ(highlight("<A&B>", {"a&b"}).markup, "&#60;<mark>A&#38;B</mark>&#62;");
  EXPECT_EQ(highlight("<", {"60"}).markup, "&#60;");
}

TEST(Highlight, AcceptsEmptyStrings) {
  EXPECT_EQ(highlight("text", {""}).markup, "text");
  EXPECT_EQ(highlight("", {"cola"}).markup, "");
}

}  // namespace
}  // namespace bistable
