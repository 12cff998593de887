#include "text/jinja/operators.h"

#include <algorithm>

#include "core/unicode.h"
#include "text/characters.h"
#include "text/jinja/limits.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace bistable::jinja {
namespace {

[[noreturn]] void refuse(std::string_view symbol, const Value& left, const Value& right) {
  fail("'{}' is not supported between {} and {}", symbol, left.describe(), right.describe());
}

bool equal(const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) return left.as_integer() == right.as_integer();
  if (left.kind() != right.kind()) return false;
  if (left.is(Kind::kUndefined) || left.is(Kind::kNone)) return true;
  if (left.is(Kind::kString)) return left.as_string() == right.as_string();
  if (left.is_list_or_tuple()) return std::ranges::equal(left.items(), right.items(), equal);
  if (!left.is(Kind::kDict)) refuse("==", left, right);
  return left.length() == right.length() && std::ranges::all_of(left.members(), [&](const auto& member) {
           const Value* other = right.member(member.first);
           return other != nullptr && equal(member.second, *other);
         });
}

bool contains(const Value& whole, const Value& part) {
  if (whole.is(Kind::kUndefined)) return false;
  if (whole.is(Kind::kString)) return find_text(whole.as_string(), part.as_string()) != std::string_view::npos;
  if (whole.is(Kind::kDict)) return part.is(Kind::kString) && whole.member(part.as_string()) != nullptr;
  return std::ranges::any_of(whole.items(), [&](const Value& item) { return equal(item, part); });
}

std::strong_ordering order(std::string_view symbol, const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) return left.as_integer() <=> right.as_integer();
  if (!left.is(Kind::kString) || !right.is(Kind::kString)) refuse(symbol, left, right);
  return left.as_string() <=> right.as_string();
}

// Python's quotient rounds down, and its remainder has the divisor's sign.
int64_t divide(std::string_view symbol, int64_t left, int64_t right) {
  if (right == 0) fail("division by zero");
  const bool round_down = left % right != 0 && (left < 0) != (right < 0);
  if (symbol == "//") return left / right - (round_down ? 1 : 0);
  return left % right + (round_down ? right : 0);
}

Value arithmetic(std::string_view symbol, int64_t left, int64_t right) {
  int64_t result = 0;
  bool overflow = false;
  if (symbol == "+") {
    overflow = __builtin_add_overflow(left, right, &result);
  } else if (symbol == "-") {
    overflow = __builtin_sub_overflow(left, right, &result);
  } else if (symbol == "*") {
    overflow = __builtin_mul_overflow(left, right, &result);
  } else {
    result = divide(symbol, left, right);
  }
  // Keeping the least integer out makes every negation and division safe.
  if (overflow || result == INT64_MIN) fail("an integer does not fit in 64 bits");
  return Value::integer(result);
}

Value concatenate(const Value& left, const Value& right) {
  if (left.kind() != right.kind()) refuse("+", left, right);
  if (left.is(Kind::kString)) return Value::string(left.as_string() + right.as_string());
  if (!left.is_list_or_tuple()) refuse("+", left, right);
  Values items = left.items();
  items.insert(items.end(), right.items().begin(), right.items().end());
  return Value::sequence(std::move(items), left.kind());
}

Value repeat(const std::string& text, int64_t times) {
  std::string out;
  for (int64_t done = 0; done < times && !text.empty(); ++done) append(out, text);
  return Value::string(out);
}

// Where a key is missing, Jinja would hand out Python's method of that name, which is not undefined.
void refuse_method_as_value(const Value& object, std::string_view name) {
  std::string_view methods;
  if (object.is(Kind::kDict)) methods = " copy fromkeys get items keys values ";
  if (object.is_list_or_tuple()) methods = " copy count index ";
  if (object.is(Kind::kString)) {
    methods =
        " capitalize count endswith find format index join lower lstrip replace rstrip split startswith strip title "
        "upper ";
  }
  if (find_text(methods, fmt::format(" {} ", name)) != std::string_view::npos) {
    fail("using the method {} without calling it is not supported", excerpt(name));
  }
}

Value element(const Values& items, int64_t index) {
  if (index < 0) index += std::ssize(items);
  return index >= 0 && index < std::ssize(items) ? items[index] : Value();
}

// Python's slice of so many items.
struct Stride {
  int64_t first, step, end;

  Stride(int64_t size, const Value& start, const Value& stop, const Value& by)
      : step(by.is(Kind::kNone) ? 1 : std::clamp(by.as_integer(), -size - 1, size + 1)) {
    if (step == 0) fail("the step of a slice is zero");
    const int64_t low = step > 0 ? 0 : -1;
    const int64_t high = low + size;
    const auto resolve = [&](const Value& bound, int64_t fallback) {
      if (bound.is(Kind::kNone)) return fallback;
      return std::clamp(bound.as_integer() + (bound.as_integer() < 0 ? size : 0), low, high);
    };
    first = resolve(start, step > 0 ? low : high);
    end = resolve(stop, step > 0 ? high : low);
  }

  [[nodiscard]] Values of(const Values& items) const {
    Values chosen;
    for (int64_t at = first; step > 0 ? at < end : at > end; at += step) chosen.push_back(items[at]);
    return chosen;
  }

  // It makes no value for each character, so a long message can be sliced.
  [[nodiscard]] std::string of(std::string_view text) const {
    std::string chosen;
    const int64_t reach = step > 0 ? end - first : first - end;
    // Taken from the end that the slice starts at.
    int64_t passed = step > 0 ? -first : first + 1 - text::count_characters(text);
    for (; passed < reach && !text.empty(); ++passed) {
      const std::string_view character = step > 0 ? text::first_character(text) : text::last_character(text);
      if (passed >= 0 && passed % step == 0) chosen += character;
      step > 0 ? text.remove_prefix(character.size()) : text.remove_suffix(character.size());
    }
    return chosen;
  }
};

}  // namespace

Value apply_operator(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "==") return Value::boolean(equal(left, right));
  if (symbol == "!=") return Value::boolean(!equal(left, right));
  if (symbol == "in") return Value::boolean(contains(right, left));
  if (symbol == "not in") return Value::boolean(!contains(right, left));
  if (symbol == "<") return Value::boolean(std::is_lt(order(symbol, left, right)));
  if (symbol == "<=") return Value::boolean(std::is_lteq(order(symbol, left, right)));
  if (symbol == ">") return Value::boolean(std::is_gt(order(symbol, left, right)));
  if (symbol == ">=") return Value::boolean(std::is_gteq(order(symbol, left, right)));
  if (symbol == "~") return Value::string(to_text(left) + to_text(right));
  if (symbol == "/" || symbol == "**") fail("the operator '{}' is not supported", symbol);
  if (left.is_number() && right.is_number()) return arithmetic(symbol, left.as_integer(), right.as_integer());
  if (symbol == "+") return concatenate(left, right);
  if (symbol == "*" && left.is(Kind::kString)) return repeat(left.as_string(), right.as_integer());
  if (symbol == "*" && right.is(Kind::kString)) return repeat(right.as_string(), left.as_integer());
  refuse(symbol, left, right);
}

Value subscript(const Value& object, const Value& key) {
  if (object.is(Kind::kUndefined) || object.is(Kind::kView)) fail("cannot look into {}", object.describe());
  if (key.is(Kind::kString)) {
    const Value* found = object.has_members() ? object.member(key.as_string()) : nullptr;
    if (found != nullptr) return *found;
    refuse_method_as_value(object, key.as_string());
    return Value::undefined(key.as_string());
  }
  if (key.is_number() && object.is_list_or_tuple()) return element(object.items(), key.as_integer());
  if (key.is_number() && object.is(Kind::kString)) return element(object.iterate(), key.as_integer());
  return {};
}

Value slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!object.is_list_or_tuple() && !object.is(Kind::kString)) fail("cannot slice {}", object.describe());
  const Stride stride(object.length(), start, stop, step);
  return object.is(Kind::kString) ? Value::string(stride.of(object.as_string()))
                                  : Value::sequence(stride.of(object.items()), object.kind());
}

}  // namespace bistable::jinja
