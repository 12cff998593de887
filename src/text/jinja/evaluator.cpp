#include "text/jinja/evaluator.h"

#include <ranges>

#include "text/jinja/operators.h"

namespace bistable::jinja {

Value Evaluator::evaluate(const Expression& expression) {
  budget_.step();
  switch (expression.type) {
    case Expression::Type::kLiteral:
      return expression.literal;
    case Expression::Type::kUnsupported:
      fail("{} is not supported", expression.name);
    case Expression::Type::kVariable:
      return look_up(expression.name);
    case Expression::Type::kList:
    case Expression::Type::kTuple:
    case Expression::Type::kDict:
      return container(expression);
    default:
      return operate(expression, evaluate(expression.operands[0]));
  }
}

Value Evaluator::look_up(const std::string& name) const {
  for (const Scope& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.find(name); found != scope.end()) return found->second;
  }
  return is_function(name) ? Value::function(name) : Value::undefined(name);
}

Value Evaluator::operate(const Expression& expression, const Value& first) {
  const auto operand = [&](size_t index) { return evaluate(expression.operands[index]); };
  switch (expression.type) {
    case Expression::Type::kNot:
      return Value::boolean(!first.truthy());
    case Expression::Type::kAnd:
      return first.truthy() ? operand(1) : first;
    case Expression::Type::kOr:
      return first.truthy() ? first : operand(1);
    case Expression::Type::kConditional:
      return operand(first.truthy() ? 1 : 2);
    case Expression::Type::kOperator:
      return charged(apply_operator(expression.name, charged(first), charged(operand(1))));
    case Expression::Type::kSubscript: {
      const Value key = charged(operand(1));
      if (first.is(Kind::kString) && key.is_number()) budget_.spend(first.weight() * sizeof(Value));
      return subscript(first, key);
    }
    case Expression::Type::kSlice:
      budget_.spend(first.is(Kind::kString) ? first.weight() : first.length() * sizeof(Value));
      return slice(first, operand(1), operand(2), operand(3));
    default:
      return charged(call(expression, first));
  }
}

Value Evaluator::call(const Expression& expression, const Value& first) {
  Arguments arguments;
  for (const Expression& argument : expression.operands | std::views::drop(1)) {
    Value value = charged(evaluate(argument));
    if (argument.keyword.empty()) {
      arguments.positional.push_back(std::move(value));
    } else {
      arguments.named.emplace_back(argument.keyword, std::move(value));
    }
  }
  if (expression.type == Expression::Type::kFilter) return apply_filter(expression.name, first, arguments, budget_);
  if (expression.type == Expression::Type::kTest)
    return Value::boolean(apply_test(expression.name, first, arguments, budget_));
  if (expression.type == Expression::Type::kMethod) return call_method(expression.name, charged(first), arguments);
  return call_function(first.function_name(), arguments);
}

Value Evaluator::container(const Expression& expression) {
  Values items;
  for (const Expression& operand : expression.operands) items.push_back(evaluate(operand));
  if (expression.type != Expression::Type::kDict) {
    return Value::sequence(std::move(items), expression.type == Expression::Type::kList ? Kind::kList : Kind::kTuple);
  }
  Members members;
  for (size_t at = 0; at < items.size(); at += 2) members.emplace_back(charged(items[at]).as_string(), items[at + 1]);
  return Value::mapping(members);
}

Value Evaluator::charged(Value value) {
  budget_.spend(value.weight());
  return value;
}

}  // namespace bistable::jinja
