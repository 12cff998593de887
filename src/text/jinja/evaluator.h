#pragma once

#include <unordered_map>

#include "text/jinja/builtins.h"
#include "text/jinja/syntax.h"

namespace bistable::jinja {

using Scope = std::unordered_map<std::string, Value>;

// Gives expressions their values. Errors name the cause alone; the caller knows the place.
class Evaluator {
 public:
  // The innermost scope is the last.
  Evaluator(const std::vector<Scope>& scopes, Budget& budget) : scopes_(scopes), budget_(budget) {}

  Value evaluate(const Expression& expression);

 private:
  [[nodiscard]] Value look_up(const std::string& name) const;
  Value operate(const Expression& expression, const Value& first);
  Value call(const Expression& expression, const Value& first);
  Value container(const Expression& expression);
  Value charged(Value value);

  const std::vector<Scope>& scopes_;
  Budget& budget_;
};

}  // namespace bistable::jinja
