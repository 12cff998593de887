#include <gmock/gmock.h>

#include <cmath>

#include "report/axis.h"
#include "report/bar_chart.h"
#include "report/line_chart.h"

namespace bistable {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<std::string> labels(const Axis& axis) {
  std::vector<std::string> result;
  for (const auto& tick : axis.ticks()) result.push_back(tick.label);
  return result;
}

std::string curve(const std::vector<LineChart::Point>& points) {
  return to_html(LineChart{"title", "step", {{"curve", points}}}).markup;
}

TEST(Axis, EndsOnRoundNumbers) {
  EXPECT_THAT(labels(Axis(0, 96)), ElementsAre("0", "20", "40", "60", "80", "100"));
  EXPECT_THAT(labels(Axis(-0.15, 0.3)), ElementsAre("-0.2", "-0.1", "0", "0.1", "0.2", "0.3"));
  EXPECT_THAT(labels(Axis(0, 2, 1)), ElementsAre("0", "1", "2"));
  EXPECT_THAT(labels(Axis(0, 0)), ElementsAre("0", "1"));
}

TEST(LineChart, PlacesPoints) {
  EXPECT_THAT(curve({{0, 10}, {5, -10}, {10, 5}}), HasSubstr("'0.00,0.00 50.00,100.00 100.00,25.00 '"));
}

TEST(LineChart, SaysWhenItIsEmpty) {
  EXPECT_THAT(curve({}), HasSubstr("no data"));
  EXPECT_THAT(curve({}), Not(ContainsRegex("polyline|curve|nan")));
}

TEST(LineChart, KeepsACurvesColourWhenAnotherIsEmpty) {
  const std::string markup = to_html(LineChart{"title", "step", {{"unused", {}}, {"used", {{1, 1}}}}}).markup;
  EXPECT_THAT(markup, HasSubstr("<ul class='legend'><li class='series-1'>used</li></ul>"));
  EXPECT_THAT(markup, HasSubstr("<g class='series-1'>"));
}

TEST(LineChart, DrawsOnePointAsADot) { EXPECT_THAT(curve({{1, 5}}), HasSubstr("<circle cx='100.00%' cy='0.00%'")); }

TEST(LineChart, DrawsAConstantCurve) {
  EXPECT_THAT(curve({{1, 0}, {2, 0}}), HasSubstr("'50.00,100.00 100.00,100.00 '"));
  EXPECT_THAT(curve({{1, 3}, {2, 3}}), HasSubstr("'50.00,0.00 100.00,0.00 '"));
}

TEST(LineChart, LeavesOutWhatIsNotFinite) {
  EXPECT_EQ(curve({{1, 1}, {2, NAN}, {3, INFINITY}, {4, 2}}), curve({{1, 1}, {4, 2}}));
}

TEST(BarChart, DrawsBarsAndWhiskersOnlyWhereMeasured) {
  const BarChart chart{"title", "x", {"a", "b"}, {{"rate", {BarChart::Bar{40, 30, 55}, std::nullopt}}}, 100};
  const std::string markup = to_html(chart).markup;
  EXPECT_THAT(markup, HasSubstr("<rect x='13.75%' y='60.00%' width='22.50%' height='40.00%'/>"));
  EXPECT_THAT(markup, HasSubstr("x1='25.00%' y1='70.00%' x2='25.00%' y2='45.00%'"));
  EXPECT_THAT(markup, HasSubstr("a, rate: 40 (30 to 55)"));
  EXPECT_EQ(markup.find("<rect"), markup.rfind("<rect"));
}

TEST(BarChart, GrowsToHoldAWhisker) {
  EXPECT_THAT(to_html(BarChart{"title", "x", {"a"}, {{"rate", {BarChart::Bar{1, 0, 500}}}}, 1}).markup,
              HasSubstr(">500</text>"));
}

TEST(BarChart, AcceptsNoGroups) { EXPECT_THAT(to_html(BarChart{}).markup, Not(ContainsRegex("<rect|nan|inf"))); }

}  // namespace
}  // namespace bistable
