#include <map>

#include "core/unicode.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

namespace bistable::jinja {
namespace {

// To Jinja, an undefined value is an empty sequence.
bool is_sequence(const Value& value) {
  return value.is_list_or_tuple() || value.is(Kind::kString) || value.is(Kind::kDict) || value.is(Kind::kUndefined);
}

template <Kind Wanted>
bool has_kind(const Value& value) {
  return value.is(Wanted);
}

const auto& unary_tests() {
  static const std::map<std::string_view, bool (*)(const Value&)> tests{
      {"boolean", has_kind<Kind::kBoolean>},
      {"defined", [](const Value& value) { return !value.is(Kind::kUndefined); }},
      {"even", [](const Value& value) { return value.as_integer() % 2 == 0; }},
      {"false", [](const Value& value) { return value.is(Kind::kBoolean) && !value.truthy(); }},
      {"integer", has_kind<Kind::kInteger>},
      {"iterable", [](const Value& value) { return value.has_items() || is_sequence(value); }},
      {"mapping", has_kind<Kind::kDict>},
      {"none", has_kind<Kind::kNone>},
      {"number", [](const Value& value) { return value.is_number(); }},
      {"odd", [](const Value& value) { return value.as_integer() % 2 != 0; }},
      {"sequence", is_sequence},
      {"string", has_kind<Kind::kString>},
      {"true", [](const Value& value) { return value.is(Kind::kBoolean) && value.truthy(); }},
      {"undefined", has_kind<Kind::kUndefined>},
  };
  return tests;
}

const auto& operators_by_test() {
  static const std::map<std::string_view, std::string_view> operators{
      {"==", "=="}, {"eq", "=="}, {"equalto", "=="}, {"!=", "!="}, {"ne", "!="}, {"<", "<"},   {"lt", "<"},
      {"<=", "<="}, {"le", "<="}, {">", ">"},        {"gt", ">"},  {">=", ">="}, {"ge", ">="}, {"in", "in"}};
  return operators;
}

}  // namespace

bool apply_test(std::string_view name, const Value& subject, const Arguments& arguments, Budget& budget) {
  if (const auto test = unary_tests().find(name); test != unary_tests().end()) {
    arguments.expect_none(name);
    return test->second(subject);
  }
  const auto symbol = operators_by_test().find(name);
  if (symbol == operators_by_test().end()) fail("the test {} is not supported", excerpt(name));
  const Value other = arguments.bind(name, {{"other"}})[0];
  budget.spend(subject.weight() + other.weight());
  return apply_operator(symbol->second, subject, other).truthy();
}

}  // namespace bistable::jinja
