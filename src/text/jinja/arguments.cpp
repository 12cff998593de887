#include <algorithm>

#include "text/jinja/builtins.h"

namespace bistable::jinja {

Values Arguments::bind(std::string_view callee, std::initializer_list<Parameter> parameters) const {
  if (positional.size() > parameters.size()) {
    fail("'{}' with more than {} arguments is not supported", callee, parameters.size());
  }
  Values bound = positional;
  const auto* rest = parameters.begin() + positional.size();
  for (const auto& argument : named) {
    if (std::ranges::find(rest, parameters.end(), argument.first, &Parameter::name) == parameters.end()) {
      fail("'{}' with the argument '{}' is not supported", callee, argument.first);
    }
  }
  for (; rest != parameters.end(); ++rest) {
    const auto given = std::ranges::find(named, rest->name, &Members::value_type::first);
    const std::optional<Value> value = given != named.end() ? given->second : rest->fallback;
    if (!value) fail("'{}' needs the argument '{}'", callee, rest->name);
    bound.push_back(*value);
  }
  return bound;
}

void Arguments::expect_none(std::string_view callee) const {
  if (!positional.empty() || !named.empty()) fail("'{}' with arguments is not supported", callee);
}

}  // namespace bistable::jinja
