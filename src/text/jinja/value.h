#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace bistable::jinja {

class Value;
using Values = std::vector<Value>;
// In order of insertion.
using Members = std::vector<std::pair<std::string, Value>>;

// Python tells these apart when it prints, compares or measures them.
enum class Kind : uint8_t {
  kUndefined,
  kNone,
  kBoolean,
  kInteger,
  kString,
  kList,
  kTuple,
  kView,  // of range() and of a dict's keys(), values() and items()
  kGenerator,
  kDict,
  kNamespace,
  kFunction,
};

// A Python value, cheap to copy. Only a namespace can change, and nothing can hold one, so there are no cycles.
class Value {
 public:
  Value() = default;
  static Value undefined(std::string_view name);
  static Value none() { return {Kind::kNone, 0}; }
  static Value boolean(bool value) { return {Kind::kBoolean, value ? 1 : 0}; }
  static Value integer(int64_t value) { return {Kind::kInteger, value}; }
  static Value string(std::string_view text) { return with_text(Kind::kString, text); }
  static Value function(std::string_view name) { return with_text(Kind::kFunction, name); }
  static Value sequence(Values items, Kind kind = Kind::kList);
  static Value mapping(const Members& members, Kind kind = Kind::kDict);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is(Kind kind) const { return kind_ == kind; }
  [[nodiscard]] bool is_number() const { return is(Kind::kBoolean) || is(Kind::kInteger); }
  [[nodiscard]] bool is_list_or_tuple() const { return is(Kind::kList) || is(Kind::kTuple); }
  [[nodiscard]] bool has_items() const { return std::holds_alternative<Items>(data_); }
  [[nodiscard]] bool has_members() const { return std::holds_alternative<Table>(data_); }
  [[nodiscard]] bool truthy() const;
  // About the bytes that a walk over the whole value would read.
  [[nodiscard]] size_t weight() const { return weight_; }

  // Each of these fails for a value of another kind.
  [[nodiscard]] int64_t as_integer() const;
  [[nodiscard]] const std::string& as_string() const;
  [[nodiscard]] std::optional<std::string_view> as_string_or_none() const;
  [[nodiscard]] const std::string& function_name() const;
  [[nodiscard]] const Values& items() const;
  [[nodiscard]] const Members& members() const;
  [[nodiscard]] const Value* member(std::string_view key) const;
  void assign(std::string_view key, const Value& value) const;

  // What a loop over the value sees: items, keys or characters.
  [[nodiscard]] Values iterate() const;
  [[nodiscard]] int64_t length() const;

  // Such as "a string", for error messages.
  [[nodiscard]] std::string describe() const;

 private:
  using Text = std::shared_ptr<const std::string>;
  using Items = std::shared_ptr<const Values>;
  using Table = std::shared_ptr<Members>;

  static constexpr uint32_t kBaseWeight = 32;

  Value(Kind kind, int64_t number) : data_(number), kind_(kind) {}
  static Value with_text(Kind kind, std::string_view text);
  void expect(bool holds, std::string_view wanted) const;
  void check_holdable() const;
  void account_for(const Value& part, size_t key_bytes = 0);
  void store(std::string_view key, const Value& value) const;

  std::variant<int64_t, Text, Items, Table> data_;
  uint32_t weight_ = kBaseWeight;
  uint8_t depth_ = 0;
  Kind kind_ = Kind::kUndefined;
};

}  // namespace bistable::jinja
