#include "text/jinja/expression_parser.h"
#include "core/unicode.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace bistable::jinja {
namespace {

// From the loosest to the tightest. Filters and tests bind tighter still.
constexpr std::array<std::array<std::string_view, 4>, 4> kArithmeticLevels{
    {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}};
constexpr std::array<std::string_view, 7> kComparisons{"==", "!=", "<", "<=", ">", ">=", "in"};

class ExpressionParser {
 public:
  explicit ExpressionParser(Cursor& cursor) : cursor_(cursor) {}

  Expression tuple_of(Expression (ExpressionParser::*item)()) {
    Expression first = (this->*item)();
    if (!cursor_.at(",")) return first;
    Expression tuple = node(Expression::Type::kTuple, "", std::move(first));
    while (cursor_.accept(",") && !cursor_.at(")") && !cursor_.at(Lexeme::Type::kClose)) adopt(tuple, (this->*item)());
    return tuple;
  }

  Expression conditional() {
    return cursor_.nested([&] {
      Expression result = disjunction();
      while (cursor_.accept("if")) {
        Expression condition = disjunction();
        Expression otherwise = cursor_.accept("else") ? conditional() : literal({});
        result =
            node(Expression::Type::kConditional, "", std::move(condition), std::move(result), std::move(otherwise));
      }
      return result;
    });
  }

  Expression disjunction() {
    Expression left = conjunction();
    while (cursor_.accept("or")) left = node(Expression::Type::kOr, "", std::move(left), conjunction());
    return left;
  }

  Expression target() {
    if (cursor_.accept("(")) {
      Expression inner = cursor_.nested([&] { return tuple_of(&ExpressionParser::target); });
      cursor_.expect(")");
      return inner;
    }
    Expression variable = node(Expression::Type::kVariable, cursor_.expect_name());
    if (!cursor_.accept(".")) return variable;
    return node(Expression::Type::kSubscript, "", std::move(variable), literal(Value::string(cursor_.expect_name())));
  }

 private:
  void adopt(Expression& parent, Expression child) {
    parent.height = std::max(parent.height, child.height + 1);
    if (parent.height > kMaxExpressionHeight) {
      cursor_.reject(fmt::format("an expression chains more than {} operations", kMaxExpressionHeight));
    }
    parent.operands.push_back(std::move(child));
  }

  template <typename... Operands>
  Expression node(Expression::Type type, std::string_view name, Operands... operands) {
    Expression parent{type, std::string(name)};
    (adopt(parent, std::move(operands)), ...);
    return parent;
  }

  template <typename Words>
  [[nodiscard]] bool at_any(const Words& words) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return cursor_.at(word); });
  }

  template <typename Parser>
  void until(std::string_view closing, Parser parse_item) {
    while (!cursor_.accept(closing)) {
      parse_item();
      if (!cursor_.accept(",")) return cursor_.expect(closing);
    }
  }

  Expression conjunction() {
    Expression left = negation();
    while (cursor_.accept("and")) left = node(Expression::Type::kAnd, "", std::move(left), negation());
    return left;
  }

  Expression negation() {
    if (!cursor_.accept("not")) return comparison();
    return node(Expression::Type::kNot, "", cursor_.nested([&] { return negation(); }));
  }

  [[nodiscard]] bool at_comparison() const {
    return at_any(kComparisons) || (cursor_.at("not") && cursor_.at("in", 1));
  }

  Expression comparison() {
    Expression left = arithmetic(0);
    for (bool chained = false; at_comparison(); chained = true) {
      std::string symbol = cursor_.accept("not") ? "not " : "";
      symbol += cursor_.take();
      left = node(Expression::Type::kOperator, symbol, std::move(left), arithmetic(0));
      if (chained) left = node(Expression::Type::kUnsupported, "a chained comparison");
    }
    return left;
  }

  Expression arithmetic(size_t level) {
    if (level == kArithmeticLevels.size()) return filtered(signed_term());
    Expression left = arithmetic(level + 1);
    while (at_any(kArithmeticLevels[level])) {
      const std::string& symbol = cursor_.take();
      left = node(Expression::Type::kOperator, symbol, std::move(left), arithmetic(level + 1));
    }
    return left;
  }

  Expression signed_term() {
    if (!cursor_.at("-") && !cursor_.at("+")) return postfixed(primary());
    const std::string& sign = cursor_.take();
    return node(Expression::Type::kOperator, sign, literal(Value::integer(0)),
                cursor_.nested([&] { return signed_term(); }));
  }

  Expression filtered(Expression subject) {
    while (cursor_.at("|") || cursor_.at("is")) {
      if (cursor_.take() == "is") {
        subject = test(std::move(subject));
      } else {
        subject = node(Expression::Type::kFilter, cursor_.expect_name(), std::move(subject));
        if (cursor_.accept("(")) arguments(subject);
      }
    }
    return subject;
  }

  Expression test(Expression subject) {
    const bool negated = cursor_.accept("not");
    Expression result = node(Expression::Type::kTest, cursor_.expect_name(), std::move(subject));
    if (cursor_.accept("(")) {
      arguments(result);
    } else if (at_bare_argument()) {
      adopt(result, postfixed(primary()));
    }
    return negated ? node(Expression::Type::kNot, "", std::move(result)) : std::move(result);
  }

  [[nodiscard]] bool at_bare_argument() const {
    if (cursor_.at(Lexeme::Type::kName)) return !at_any(std::array{"else", "or", "and"});
    return cursor_.at(Lexeme::Type::kString) || cursor_.at(Lexeme::Type::kNumber) || at_any(std::array{"[", "{"});
  }

  void arguments(Expression& call) {
    until(")", [&] {
      if (cursor_.at("*") || cursor_.at("**")) cursor_.reject("unpacking arguments is not supported");
      std::string keyword;
      if (cursor_.at("=", 1)) {
        keyword = cursor_.expect_name();
        cursor_.take();
      }
      adopt(call, conditional());
      call.operands.back().keyword = std::move(keyword);
    });
  }

  Expression postfixed(Expression object) {
    while (true) {
      if (cursor_.accept(".")) {
        object = dotted(std::move(object));
      } else if (cursor_.accept("[")) {
        object = bracketed(std::move(object));
        cursor_.expect("]");
      } else if (cursor_.accept("(")) {
        object = node(Expression::Type::kCall, "", std::move(object));
        arguments(object);
      } else {
        return object;
      }
    }
  }

  Expression dotted(Expression object) {
    if (cursor_.at(Lexeme::Type::kNumber)) return node(Expression::Type::kSubscript, "", std::move(object), number());
    const std::string& name = cursor_.expect_name();
    if (!cursor_.accept("("))
      return node(Expression::Type::kSubscript, "", std::move(object), literal(Value::string(name)));
    Expression call = node(Expression::Type::kMethod, name, std::move(object));
    arguments(call);
    return call;
  }

  Expression bracketed(Expression object) {
    const auto bound = [&] { return cursor_.at(":") || cursor_.at("]") ? literal(Value::none()) : conditional(); };
    Expression start = bound();
    if (!cursor_.accept(":")) return node(Expression::Type::kSubscript, "", std::move(object), std::move(start));
    Expression stop = bound();
    cursor_.accept(":");
    return node(Expression::Type::kSlice, "", std::move(object), std::move(start), std::move(stop), bound());
  }

  Expression primary() {
    if (cursor_.at(Lexeme::Type::kName)) return named(cursor_.take());
    if (cursor_.at(Lexeme::Type::kNumber)) return number();
    if (cursor_.at(Lexeme::Type::kString)) return adjacent_strings();
    if (cursor_.accept("(")) return parenthesized();
    if (cursor_.accept("[")) return list();
    if (cursor_.accept("{")) return dict();
    cursor_.expected("an expression");
  }

  Expression named(std::string_view name) {
    if (name == "true" || name == "True") return literal(Value::boolean(true));
    if (name == "false" || name == "False") return literal(Value::boolean(false));
    if (name == "none" || name == "None") return literal(Value::none());
    return node(Expression::Type::kVariable, name);
  }

  Expression number() {
    const std::string& digits = cursor_.take();
    const char* end = digits.data() + digits.size();
    int64_t value = 0;
    const auto parsed = std::from_chars(digits.data(), end, value);
    if (parsed.ptr == end && parsed.ec == std::errc()) return literal(Value::integer(value));
    return node(Expression::Type::kUnsupported, "the number " + excerpt(digits));
  }

  Expression adjacent_strings() {
    std::string joined;
    while (cursor_.at(Lexeme::Type::kString)) joined += cursor_.take();
    return literal(Value::string(joined));
  }

  Expression parenthesized() {
    Expression inner = cursor_.at(")") ? node(Expression::Type::kTuple, "") : tuple_of(&ExpressionParser::conditional);
    cursor_.expect(")");
    return inner;
  }

  Expression list() {
    Expression result = node(Expression::Type::kList, "");
    until("]", [&] { adopt(result, conditional()); });
    return result;
  }

  Expression dict() {
    Expression result = node(Expression::Type::kDict, "");
    until("}", [&] {
      adopt(result, conditional());
      cursor_.expect(":");
      adopt(result, conditional());
    });
    return result;
  }

  Cursor& cursor_;
};

}  // namespace

Expression parse_expression(Cursor& cursor) {
  return ExpressionParser(cursor).tuple_of(&ExpressionParser::conditional);
}

Expression parse_unconditional(Cursor& cursor) {
  return ExpressionParser(cursor).tuple_of(&ExpressionParser::disjunction);
}

Expression parse_target(Cursor& cursor) { return ExpressionParser(cursor).tuple_of(&ExpressionParser::target); }

Expression literal(Value value) { return {.literal = std::move(value)}; }

}  // namespace bistable::jinja
