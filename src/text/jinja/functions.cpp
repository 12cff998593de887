#include <algorithm>
#include <array>
#include <map>

#include "core/unicode.h"
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"

namespace bistable::jinja {
namespace {

// The limit of Jinja's sandbox.
constexpr size_t kMaxRange = 100'000;
constexpr size_t kMaxRaisedBytes = 400;

Value range(const Arguments& arguments) {
  Values bound = arguments.bind("range", {{"start"}, {"stop", Value::none()}, {"step", Value::integer(1)}});
  if (bound[1].is(Kind::kNone)) bound[1] = std::exchange(bound[0], Value::integer(0));
  const int64_t stop = bound[1].as_integer();
  const int64_t step = bound[2].as_integer();
  if (step == 0) fail("the step of a range is zero");
  Values numbers;
  for (int64_t at = bound[0].as_integer(); step > 0 ? at < stop : at > stop;) {
    if (numbers.size() == kMaxRange) fail("a range has more than {} numbers", kMaxRange);
    numbers.push_back(Value::integer(at));
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return Value::sequence(std::move(numbers), Kind::kView);
}

// Always midnight on 26 July 2024, the date that Llama 3's template falls back on, so that results repeat.
Value strftime_now(const Arguments& arguments) {
  static const std::map<std::string_view, std::string_view> fields{
      {"%Y", "2024"}, {"%y", "24"},  {"%m", "07"},     {"%-m", "7"}, {"%b", "Jul"}, {"%B", "July"}, {"%d", "26"},
      {"%-d", "26"},  {"%a", "Fri"}, {"%A", "Friday"}, {"%H", "00"}, {"%M", "00"},  {"%S", "00"},   {"%%", "%"}};
  const Value format = arguments.bind("strftime_now", {{"format"}})[0];
  std::string out;
  std::string_view rest = format.as_string();
  for (size_t at = 0; (at = rest.find('%')) != std::string_view::npos;) {
    const std::string_view directive = rest.substr(at, rest.substr(at).starts_with("%-") ? 3 : 2);
    const auto field = fields.find(directive);
    if (field == fields.end()) fail("{} in a date format is not supported", excerpt(directive));
    out.append(rest.substr(0, at)).append(field->second);
    rest.remove_prefix(at + directive.size());
  }
  return Value::string(out.append(rest));
}

}  // namespace

bool is_function(std::string_view name) {
  constexpr std::array kNames{"dict", "namespace", "raise_exception", "range", "strftime_now"};
  return std::ranges::find(kNames, name) != kNames.end();
}

Value call_function(std::string_view name, const Arguments& arguments) {
  if (name == "range") return range(arguments);
  if (name == "strftime_now") return strftime_now(arguments);
  if (name == "raise_exception") {
    fail("the template raised {}", excerpt(to_text(arguments.bind(name, {{"message"}})[0]), kMaxRaisedBytes));
  }
  if (!arguments.positional.empty()) fail("'{}' with an unnamed argument is not supported", name);
  return Value::mapping(arguments.named, name == "dict" ? Kind::kDict : Kind::kNamespace);
}

}  // namespace bistable::jinja
