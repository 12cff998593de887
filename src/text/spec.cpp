#include "text/spec.h"

#include <algorithm>

#include "core/error.h"
#include "core/unicode.h"
#include "text/characters.h"

namespace bistable::text {

Spec Spec::operator[](std::string_view key) const {
  static const nlohmann::json null;
  if (!value_->is_object()) reject("expected an object");
  const auto found = value_->find(key);
  return {found == value_->end() ? null : *found, this, key};
}

std::vector<Spec> Spec::items() const {
  if (!value_->is_array()) reject("expected a list");
  std::vector<Spec> items;
  items.reserve(value_->size());
  for (const auto& item : *value_) items.push_back({item, this, {}, items.size()});
  return items;
}

std::vector<Spec> Spec::members() const {
  if (!value_->is_object()) reject("expected an object");
  std::vector<Spec> members;
  members.reserve(value_->size());
  for (const auto& [key, value] : value_->get_ref<const nlohmann::json::object_t&>()) {
    members.push_back({value, this, key});
  }
  return members;
}

std::string_view Spec::string() const {
  if (!value_->is_string()) reject("expected a string");
  return value_->get_ref<const std::string&>();
}

bool Spec::flag(bool fallback) const {
  if (is_null()) return fallback;
  if (!value_->is_boolean()) reject("expected true or false");
  return value_->get<bool>();
}

Token Spec::id() const {
  if (!value_->is_number_unsigned() || value_->get<uint64_t>() >= kMaxTokens) {
    reject(fmt::format("expected an id from 0 to {}", kMaxTokens - 1));
  }
  return value_->get<Token>();
}

std::string Spec::place() const {
  if (parent_ == nullptr) return std::string(key_);
  if (parent_->value_->is_array()) return fmt::format("{}[{}]", parent_->place(), index_);
  const bool plain = key_.size() < 40 && std::ranges::all_of(key_, [](char c) { return c >= '_' && c <= 'z'; });
  if (!plain) return fmt::format("{}[{}]", parent_->place(), excerpt(key_));
  return fmt::format("{}{}{}", parent_->place(), parent_->parent_ == nullptr ? ": " : ".", key_);
}

void Spec::reject(std::string_view cause) const { fail("{}: {}", place(), cause); }

void Spec::refuse_type(std::string_view supported) const {
  reject(fmt::format("{} is not supported (supported: {})", excerpt(type()), supported));
}

}  // namespace bistable::text
