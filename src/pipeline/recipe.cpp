#include "pipeline/recipe.h"

#include <toml++/toml.h>

#include <algorithm>

#include "core/assets.h"
#include "core/error.h"
#include "pipeline/options.h"

namespace bistable {
namespace {

constexpr size_t kMaxRecipeBytes = size_t{1} << 20U;

// Null for a kind of value that no option takes.
Json to_json(const toml::node& node) {
  if (const toml::array* items = node.as_array()) {
    Json list = Json::array();
    for (const toml::node& item : *items) list.push_back(item.is_string() ? to_json(item) : Json());
    return list;
  }
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return node.as_integer()->get();
  if (node.is_floating_point()) return node.as_floating_point()->get();
  return node.is_boolean() ? Json(node.as_boolean()->get()) : Json();
}

// A path in a recipe starts at the recipe's folder. A model's name is a path only if there is such a folder.
Json resolve_path(const Option& option, const Json& value, const fs::path& folder) {
  if (option.path == Option::Path::kNo || !value.is_string() || value.get_ref<const std::string&>().empty())
    return value;
  const fs::path beside = folder / value.get<std::string>();
  return option.path == Option::Path::kFile || is_present(beside) ? Json(beside.string()) : value;
}

void apply_table(Recipe& recipe, const toml::table& table, const std::string& prefix, const fs::path& file) {
  const std::vector<Option> options = options_of(recipe);
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    if (node.is_table() && (key == "inject" || key == "remove")) continue;
    const std::string place = fmt::format("{}, line {}: {}", file, node.source().begin.line, key);
    if (key == prefix + "epochs" && table.contains("steps")) fail("{}: give steps or epochs, not both", place);
    bool is_known = false;
    for (const Option& option : options) {
      if (option.key != key && option.name() != key) continue;
      is_known = true;
      option.set(resolve_path(option, to_json(node), file.parent_path()), place);
    }
    if (!is_known) fail("{} is not a setting; 'bistable run --help' lists them", place);
  }
}

void apply_toml(Recipe& recipe, std::string_view text, const fs::path& file) {
  toml::table root;
  try {
    root = toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail("{}, line {}: {}", file, error.source().begin.line, error.description());
  }
  apply_table(recipe, root, "", file);
  for (const std::string phase : {"inject", "remove"}) {
    if (const toml::table* table = root[phase].as_table()) apply_table(recipe, *table, phase + ".", file);
  }
}

}  // namespace

Recipe load_recipe(const std::string& name) {
  Recipe recipe;
  apply_toml(recipe, asset("recipes/demo.toml"), "demo");
  if (name.empty()) return recipe;
  const auto built_in = find_asset(fmt::format("recipes/{}.toml", name));
  apply_toml(recipe, built_in ? std::string(*built_in) : read_file(name, kMaxRecipeBytes), name);
  return recipe;
}

}  // namespace bistable
