#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace bistable::jinja {
namespace {

// Follows a path such as "function.name".
Value attribute(Value item, const Value& path, Budget& budget) {
  budget.spend(path.weight());
  if (!path.is(Kind::kString)) {
    if (item.is(Kind::kString)) budget.spend(item.weight() * sizeof(Value));
    return subscript(item, path);
  }
  for (const std::string_view key : split(path.as_string(), ".", -1)) {
    if (!key.empty() && key[0] >= '0' && key[0] <= '9') fail("an index in an attribute's path is not supported");
    item = subscript(item, Value::string(key));
  }
  return item;
}

// Jinja's lazy filters take any false value, such as none, for an empty list.
Values items_if_any(const Value& subject) { return subject.truthy() ? subject.iterate() : Values{}; }

Value select(std::string_view name, const Value& subject, Arguments arguments, Budget& budget) {
  const auto shift = [&]() -> std::optional<Value> {
    if (arguments.positional.empty()) return std::nullopt;
    Value first = arguments.positional.front();
    arguments.positional.erase(arguments.positional.begin());
    return first;
  };
  const std::optional<Value> path = name.ends_with("attr") ? shift() : std::nullopt;
  if (name.ends_with("attr") && !path) fail("'{}' needs the name of an attribute", name);
  const std::optional<Value> test = shift();
  Values kept;
  for (const Value& item : items_if_any(subject)) {
    budget.step();
    const Value tested = path ? attribute(item, *path, budget) : item;
    const bool passes = test ? apply_test(test->as_string(), tested, arguments, budget) : tested.truthy();
    if (passes == name.starts_with("select")) kept.push_back(item);
  }
  return Value::sequence(std::move(kept), Kind::kGenerator);
}

Value map(const Value& subject, const Arguments& arguments, Budget& budget) {
  if (!arguments.positional.empty()) fail("'map' with a filter's name is not supported");
  const Value path = arguments.bind("map", {{"attribute"}})[0];
  Values items = items_if_any(subject);
  for (Value& item : items) item = attribute(item, path, budget);
  return Value::sequence(std::move(items), Kind::kGenerator);
}

Value join(const Value& subject, const Arguments& arguments, Budget& budget) {
  const std::string separator = to_text(arguments.bind("join", {{"d", Value::string("")}})[0]);
  const Values items = subject.iterate();
  std::string out;
  for (const Value& item : items) {
    budget.step();
    if (&item != items.data()) append(out, separator);
    append(out, to_text(item));
  }
  return Value::string(out);
}

// transformers replaces Jinja's filter of this name with a plain json.dumps().
Value tojson(const Value& subject, const Arguments& arguments, Budget& budget) {
  const Values bound = arguments.bind("tojson", {{"ensure_ascii", Value::boolean(false)},
                                                 {"indent", Value::none()},
                                                 {"separators", Value::none()},
                                                 {"sort_keys", Value::boolean(false)}});
  JsonStyle style;
  style.ensure_ascii = bound[0].truthy();
  style.sort_keys = bound[3].truthy();
  if (const Value& indent = bound[1]; !indent.is(Kind::kNone)) {
    style.indent = (indent.is_number() ? apply_operator("*", Value::string(" "), indent) : indent).as_string();
    budget.spend(style.indent->size());
    style.item_separator = ",";
  }
  if (const Value& separators = bound[2]; !separators.is(Kind::kNone)) {
    if (separators.items().size() != 2) fail("'tojson' needs two separators");
    style.item_separator = separators.items()[0].as_string();
    style.key_separator = separators.items()[1].as_string();
  }
  return Value::string(to_json(subject, style));
}

Value with_default(const Value& subject, const Arguments& arguments) {
  const Values bound =
      arguments.bind("default", {{"default_value", Value::string("")}, {"boolean", Value::boolean(false)}});
  return subject.is(Kind::kUndefined) || (bound[1].truthy() && !subject.truthy()) ? bound[0] : subject;
}

std::optional<Value> filter_without_arguments(std::string_view name, const Value& subject) {
  if (name == "length" || name == "count") return Value::integer(subject.length());
  if (name == "string") return Value::string(to_text(subject));
  if (name == "list") return Value::sequence(subject.iterate());
  if (name == "first") return subscript(Value::sequence(subject.iterate()), Value::integer(0));
  if (name == "last") return subscript(Value::sequence(subject.iterate()), Value::integer(subject.length() - 1));
  if (name == "items") {
    return Value::sequence(subject.is(Kind::kUndefined) ? Values{} : call_method(name, subject, {}).items(),
                           Kind::kGenerator);
  }
  return std::nullopt;
}

}  // namespace

Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments, Budget& budget) {
  if (name == "default" || name == "d") return with_default(subject, arguments);
  // Templates ask for the number of messages once per message.
  if (name != "length" || subject.is(Kind::kString)) budget.spend(subject.weight());
  if (name == "trim" || name == "replace" || name == "upper" || name == "lower" || name == "capitalize") {
    return call_method(name == "trim" ? "strip" : name, Value::string(to_text(subject)), arguments);
  }
  if (name == "tojson") return tojson(subject, arguments, budget);
  // The filters below may take a string apart into a value per character.
  if (subject.is(Kind::kString) && name != "length" && name != "string") budget.spend(subject.weight() * sizeof(Value));
  if (name == "select" || name == "reject" || name == "selectattr" || name == "rejectattr") {
    return select(name, subject, arguments, budget);
  }
  if (name == "map") return map(subject, arguments, budget);
  if (name == "join") return join(subject, arguments, budget);
  const std::optional<Value> result = filter_without_arguments(name, subject);
  if (!result) fail("the filter '{}' is not supported", name);
  arguments.expect_none(name);
  return *result;
}

}  // namespace bistable::jinja
