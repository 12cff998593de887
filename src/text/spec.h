#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace bistable::text {

// Sixteen times the largest vocabularies in use. It bounds the tables that are indexed by id.
inline constexpr Token kMaxTokens = 1 << 22;

// A place in tokenizer.json. Reading it as the wrong type is an error that names the place.
// It must not outlive the place that it was taken from, nor the key that it was taken with.
class Spec {
 public:
  Spec(const nlohmann::json& document, std::string_view source) : value_(&document), key_(source) {}

  // A key that is missing reads as null.
  Spec operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Spec> items() const;
  [[nodiscard]] std::vector<Spec> members() const;

  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] bool is_null() const { return value_->is_null(); }
  [[nodiscard]] const nlohmann::json& json() const { return *value_; }
  [[nodiscard]] std::string_view string() const;
  [[nodiscard]] std::string_view type() const { return (*this)["type"].string(); }
  [[nodiscard]] bool flag(bool fallback = false) const;
  [[nodiscard]] Token id() const;

  // The file and the path within it.
  [[nodiscard]] std::string place() const;
  [[noreturn]] void reject(std::string_view cause) const;
  [[noreturn]] void refuse_type(std::string_view supported) const;

 private:
  Spec(const nlohmann::json& value, const Spec* parent, std::string_view key, size_t index = 0)
      : value_(&value), parent_(parent), key_(key), index_(index) {}

  const nlohmann::json* value_;
  const Spec* parent_ = nullptr;
  std::string_view key_;
  size_t index_ = 0;
};

// Visits the steps of one stage in order, through any Sequence, which lists them under `list_key`.
template <typename Visitor>
void for_each_step(const Spec& stage, std::string_view list_key, const Visitor& visit) {
  if (stage.is_null()) return;
  if (stage.type() != "Sequence") return visit(stage);
  const Spec list = stage[list_key];
  for (const Spec& step : list.items()) for_each_step(step, list_key, visit);
}

}  // namespace bistable::text
