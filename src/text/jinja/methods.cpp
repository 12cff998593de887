#include <algorithm>
#include <cctype>

#include "text/jinja/builtins.h"
#include "text/jinja/strings.h"

namespace bistable::jinja {
namespace {

[[noreturn]] void refuse(std::string_view name, const Value& object) {
  fail("the method '{}' of {} is not supported", name, object.describe());
}

Value strip(std::string_view name, std::string_view text, const Arguments& arguments) {
  const Value characters = arguments.bind(name, {{"chars", Value::none()}})[0];
  if (name != "rstrip") text = lstrip(text, characters.as_string_or_none());
  if (name != "lstrip") text = rstrip(text, characters.as_string_or_none());
  return Value::string(text);
}

Value has_affix(std::string_view name, std::string_view text, const Arguments& arguments) {
  const Value affix = arguments.bind(name, {{"affix"}})[0];
  return Value::boolean(
      std::ranges::any_of(affix.is(Kind::kTuple) ? affix.items() : Values{affix}, [&](const Value& one) {
        return name == "startswith" ? text.starts_with(one.as_string()) : text.ends_with(one.as_string());
      }));
}

Value split_to_list(std::string_view text, const Arguments& arguments) {
  const Values bound = arguments.bind("split", {{"sep", Value::none()}, {"maxsplit", Value::integer(-1)}});
  Values parts;
  for (const std::string_view part : split(text, bound[0].as_string_or_none(), bound[1].as_integer())) {
    parts.push_back(Value::string(part));
  }
  return Value::sequence(std::move(parts));
}

Value replace(std::string_view text, const Arguments& arguments) {
  const Values bound = arguments.bind("replace", {{"old"}, {"new"}, {"count", Value::integer(-1)}});
  const auto parts = split(text, bound[0].as_string(), bound[2].as_integer());
  std::string out;
  for (const std::string_view& part : parts) {
    if (&part != parts.data()) append(out, bound[1].as_string());
    append(out, part);
  }
  return Value::string(out);
}

// Templates change the case of role names. Beyond ASCII, Python's rules depend on context and change lengths.
Value change_case(std::string_view name, std::string text, const Arguments& arguments) {
  arguments.expect_none(name);
  for (char& letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte > 0x7F) fail("'{}' is not supported on text beyond ASCII", name);
    const bool upper = name == "upper" || (name == "capitalize" && &letter == text.data());
    letter = static_cast<char>(upper ? std::toupper(byte) : std::tolower(byte));
  }
  return Value::string(text);
}

Value string_method(std::string_view name, const Value& object, const Arguments& arguments) {
  const std::string& text = object.as_string();
  if (name == "strip" || name == "lstrip" || name == "rstrip") return strip(name, text, arguments);
  if (name == "startswith" || name == "endswith") return has_affix(name, text, arguments);
  if (name == "upper" || name == "lower" || name == "capitalize") return change_case(name, text, arguments);
  if (name == "split") return split_to_list(text, arguments);
  if (name == "replace") return replace(text, arguments);
  refuse(name, object);
}

Value dict_method(std::string_view name, const Value& object, const Arguments& arguments) {
  if (name == "get") {
    const Values bound = arguments.bind(name, {{"key"}, {"default", Value::none()}});
    const Value* found = bound[0].is(Kind::kString) ? object.member(bound[0].as_string()) : nullptr;
    return found != nullptr ? *found : bound[1];
  }
  if (name != "keys" && name != "values" && name != "items") refuse(name, object);
  arguments.expect_none(name);
  Values view;
  for (const auto& [key, value] : object.members()) {
    if (name == "keys") view.push_back(Value::string(key));
    if (name == "values") view.push_back(value);
    if (name == "items") view.push_back(Value::sequence({Value::string(key), value}, Kind::kTuple));
  }
  return Value::sequence(std::move(view), Kind::kView);
}

}  // namespace

Value call_method(std::string_view name, const Value& object, const Arguments& arguments) {
  if (object.is(Kind::kString)) return string_method(name, object, arguments);
  if (object.is(Kind::kDict)) return dict_method(name, object, arguments);
  refuse(name, object);
}

}  // namespace bistable::jinja
