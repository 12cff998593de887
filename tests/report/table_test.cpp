#include "report/table.h"

#include <gmock/gmock.h>

#include "report/html_table.h"

namespace bistable {
namespace {

TEST(Table, AlignsColumns) {
  EXPECT_EQ(to_text({{"a", "long"}, {{"wide", "b"}}}),
            "| a    | long |\n"
            "|------|------|\n"
            "| wide | b    |\n");
}

TEST(Table, MeasuresCellsInTerminalColumns) {
  EXPECT_EQ(to_text({{"日本"}, {{"e\u0301"}}}), "| 日本 |\n|------|\n| e\u0301    |\n");
}

TEST(Table, FillsShortRowsAndKeepsLongOnes) {
  EXPECT_EQ(to_text({{"a"}, {{}, {"b", "c"}}}), "| a |   |\n|---|---|\n|   |   |\n| b | c |\n");
  EXPECT_EQ(to_text({}), "");
}

TEST(Table, KeepsACellInItsPlace) {
  EXPECT_THAT(to_text({{"h"}, {{"a|b\nc\td\x1b[2J"}}}), testing::EndsWith("\n| a\\|b c d\\x1b[2J |\n"));
}

TEST(Table, EscapesCellsInHtml) {
  const std::string markup = to_html(Table{{"<h>"}, {{"<c>", "2"}}}, "facts").markup;
  EXPECT_THAT(markup, testing::HasSubstr("<tr><th>&#60;h&#62;</th></tr>"));
  EXPECT_THAT(markup, testing::HasSubstr("<tr><td>&#60;c&#62;</td><td>2</td></tr>"));
}

}  // namespace
}  // namespace bistable
