#pragma once

#include <initializer_list>

#include "text/jinja/limits.h"
#include "text/jinja/value.h"

// What a template can call. Each of these refuses a name that it does not know.
namespace bistable::jinja {

struct Parameter {
  std::string_view name;
  std::optional<Value> fallback{};
};

struct Arguments {
  Values positional;
  Members named;

  // One value for each parameter, matched as Python matches them.
  [[nodiscard]] Values bind(std::string_view callee, std::initializer_list<Parameter> parameters) const;
  void expect_none(std::string_view callee) const;
};

Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments, Budget& budget);
bool apply_test(std::string_view name, const Value& subject, const Arguments& arguments, Budget& budget);
Value call_method(std::string_view name, const Value& object, const Arguments& arguments);

bool is_function(std::string_view name);
Value call_function(std::string_view name, const Arguments& arguments);

}  // namespace bistable::jinja
