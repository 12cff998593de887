#include "text/jinja/value.h"

#include <algorithm>
#include <array>

#include "core/unicode.h"
#include "text/characters.h"
#include "text/jinja/limits.h"

namespace bistable::jinja {

Value Value::undefined(std::string_view name) { return with_text(Kind::kUndefined, name); }

Value Value::with_text(Kind kind, std::string_view text) {
  check_size(text.size());
  Value value(kind, 0);
  value.data_ = std::make_shared<const std::string>(text);
  value.weight_ += text.size();
  return value;
}

Value Value::sequence(Values items, Kind kind) {
  Value value(kind, 0);
  for (const Value& item : items) value.account_for(item);
  value.data_ = std::make_shared<const Values>(std::move(items));
  return value;
}

Value Value::mapping(const Members& members, Kind kind) {
  Value value(kind, 0);
  value.data_ = std::make_shared<Members>();
  for (const auto& [key, member] : members) {
    value.account_for(member, key.size());
    value.store(key, member);
  }
  return value;
}

void Value::check_holdable() const {
  if (is(Kind::kNamespace)) fail("a namespace inside another value is not supported");
  if (depth_ >= kMaxNesting) fail("a value is nested more than {} deep", kMaxNesting);
}

void Value::account_for(const Value& part, size_t key_bytes) {
  part.check_holdable();
  check_size(key_bytes + weight_ + part.weight_);
  weight_ += key_bytes + part.weight_;
  depth_ = std::max<uint8_t>(depth_, part.depth_ + 1);
}

void Value::store(std::string_view key, const Value& value) const {
  Members& table = *std::get<Table>(data_);
  const auto found = std::ranges::find(table, key, &Members::value_type::first);
  if (found != table.end()) {
    found->second = value;
    return;
  }
  if (table.size() == kMaxKeys) fail("{} has more than {} keys", describe(), kMaxKeys);
  table.emplace_back(key, value);
}

void Value::assign(std::string_view key, const Value& value) const {
  expect(is(Kind::kNamespace), "a namespace");
  value.check_holdable();
  store(key, value);
}

bool Value::truthy() const {
  if (is(Kind::kUndefined) || is(Kind::kNone)) return false;
  if (is_number()) return as_integer() != 0;
  if (is(Kind::kString)) return !as_string().empty();
  return is(Kind::kGenerator) || is(Kind::kNamespace) || is(Kind::kFunction) || length() != 0;
}

void Value::expect(bool holds, std::string_view wanted) const {
  if (!holds) fail("expected {}, but got {}", wanted, describe());
}

int64_t Value::as_integer() const {
  expect(is_number(), "an integer");
  return std::get<int64_t>(data_);
}

const std::string& Value::as_string() const {
  expect(is(Kind::kString), "a string");
  return *std::get<Text>(data_);
}

std::optional<std::string_view> Value::as_string_or_none() const {
  if (is(Kind::kNone)) return std::nullopt;
  return as_string();
}

const std::string& Value::function_name() const {
  expect(is(Kind::kFunction), "a supported function");
  return *std::get<Text>(data_);
}

const Values& Value::items() const {
  expect(has_items(), "a list");
  return *std::get<Items>(data_);
}

const Members& Value::members() const {
  expect(has_members(), "a dict");
  return *std::get<Table>(data_);
}

const Value* Value::member(std::string_view key) const {
  const auto found = std::ranges::find(members(), key, &Members::value_type::first);
  return found == members().end() ? nullptr : &found->second;
}

Values Value::iterate() const {
  Values parts;
  if (is(Kind::kString)) {
    check_size(as_string().size() * kBaseWeight);
    text::for_each_character(as_string(), [&](std::string_view character) { parts.push_back(string(character)); });
  } else if (is(Kind::kDict)) {
    for (const auto& entry : members()) parts.push_back(string(entry.first));
  } else if (!is(Kind::kUndefined)) {
    parts = items();
  }
  return parts;
}

int64_t Value::length() const {
  if (is(Kind::kUndefined)) return 0;
  if (is(Kind::kString)) return text::count_characters(as_string());
  if (is(Kind::kDict)) return std::ssize(members());
  expect(!is(Kind::kGenerator), "a list");
  return std::ssize(items());
}

std::string Value::describe() const {
  if (const auto* name = std::get_if<Text>(&data_); name != nullptr && is(Kind::kUndefined)) {
    return "the undefined " + excerpt(**name);
  }
  constexpr std::array kNames{"an undefined value", "none",   "a boolean",   "an integer",
                              "a string",           "a list", "a tuple",     "a view",
                              "a generator",        "a dict", "a namespace", "a function"};
  return kNames.at(static_cast<size_t>(kind_));
}

}  // namespace bistable::jinja
