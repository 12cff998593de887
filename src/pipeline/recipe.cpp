#include "pipeline/recipe.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/assets.h"
#include "core/error.h"
#include "core/spelling.h"
#include "core/unicode.h"
#include "core/utf16.h"
#include "pipeline/options.h"
#include "pipeline/toml.h"
#include "report/fields.h"

namespace bistable {
namespace {

constexpr size_t kMaxRecipeBytes = size_t{1} << 20U;
// toml++ takes a frame of the stack for each part of a dotted key, and sets no limit.
constexpr int64_t kMaxRecipeDots = 4096;

// A key may be spelled in any letter case, and with a flag's hyphens.
std::string plain_key(std::string_view key) {
  std::string plain = fold_case(key);
  std::ranges::replace(plain, '-', '_');
  return plain;
}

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
  const std::string path = value.is_string() ? value.get<std::string>() : "";
  if (option.path == Option::Path::kNo || path.empty() || path.find("://") != std::string::npos) return value;
  return option.path == Option::Path::kFile || is_present(folder / path) ? Json((folder / path).string()) : value;
}

bool is_phase(std::string_view key) { return key == "align" || key == "inject" || key == "remove"; }

// Reads one TOML file.
class RecipeReader {
 public:
  explicit RecipeReader(fs::path file) : file_(std::move(file)), options_(options_of(blank_)) {}

  [[nodiscard]] std::string place_of(const toml::node& node, std::string_view key) const {
    return fmt::format("{}, line {}: {}", file_, node.source().begin.line, key);
  }

  using Keyed = std::map<std::string, const toml::node*>;  // by plain keys

  [[nodiscard]] Keyed entries_of(const toml::table& table) const {
    Keyed entries;
    for (const auto& [name, node] : table) {
      if (!entries.emplace(plain_key(name.str()), &node).second)
        fail("{} is given twice, in two spellings", place_of(node, name.str()));
    }
    return entries;
  }

  // A phase's own settings come last, and so win.
  [[nodiscard]] std::vector<Setting> settings_in(const Keyed& entries, const std::string& prefix = "") const {
    std::vector<Setting> settings;
    std::vector<Setting> of_phases;
    for (const auto& [name, node] : entries) {
      const std::string key = prefix + name;
      if (node->is_table() && is_phase(key)) {
        std::ranges::move(settings_in(entries_of(*node->as_table()), key + "."), std::back_inserter(of_phases));
      } else if (name == "epochs" && entries.contains("steps")) {
        fail("{}: give steps or epochs, not both", place_of(*node, key));
      } else {
        settings.push_back(setting(key, *node));
      }
    }
    std::ranges::move(of_phases, std::back_inserter(settings));
    return settings;
  }

  // A list is an axis over one setting, and a table of tables is an axis over named sets of settings.
  void add_axes(const toml::table& table, const std::string& prefix, std::vector<GridAxis>& grid) const {
    for (const auto& [name, node] : in_written_order(table)) {
      const std::string key = prefix + plain_key(name);
      if (node->is_table() && is_phase(key)) {
        add_axes(*node->as_table(), key + ".", grid);
        continue;
      }
      GridAxis axis{node->is_array() ? key : prefix + name, {}};
      const std::string place = place_of(*node, axis.name);
      if (const toml::array* list = node->as_array()) {
        for (const toml::node& item : *list)
          axis.values.push_back({plain_value(to_json(item)), {setting(axis.name, item)}});
      } else if (const toml::table* named = node->as_table()) {
        for (const auto& [label, item] : in_written_order(*named)) {
          if (!item->is_table()) fail("{}: each of its values must be a table of settings", place);
          axis.values.push_back({label, settings_in(entries_of(*item->as_table()))});
        }
      }
      if (axis.values.empty()) fail("{}: an axis of the grid must list one or more values", place);
      const auto old = std::ranges::find(grid, axis.name, &GridAxis::name);
      (old == grid.end() ? grid.emplace_back() : *old) = std::move(axis);
    }
  }

 private:
  using Entries = std::vector<std::pair<std::string, const toml::node*>>;

  static Entries in_written_order(const toml::table& table) {
    Entries entries;
    for (const auto& [name, node] : table) entries.emplace_back(name.str(), &node);
    std::ranges::stable_sort(entries, std::less(), [](const auto& entry) { return entry.second->source().begin; });
    return entries;
  }

  [[nodiscard]] Setting setting(const std::string& key, const toml::node& node) const {
    const auto option = std::ranges::find_if(options_, [&](const Option& one) { return one.answers_to(key); });
    if (option == options_.end()) {
      std::vector<std::string> known{"extends", "grid", "align", "inject", "remove"};
      for (const Option& one : options_) known.insert(known.end(), {one.key, one.name()});
      fail("{} is not a setting{}; 'bistable sweep --help' lists them", place_of(node, key), suggestion(key, known));
    }
    return {key, resolve_path(*option, to_json(node), file_.parent_path()), place_of(node, key)};
  }

  fs::path file_;
  Recipe blank_;
  std::vector<Option> options_;
};

std::optional<std::string_view> built_in_recipe(const std::string& name) {
  return find_asset(fmt::format("recipes/{}.toml", name));
}

toml::table parse_recipe(const std::string& name) try {
  if (const auto built_in = built_in_recipe(name)) return toml::parse(*built_in);
  const std::string text = from_any_utf16(read_file(name, kMaxRecipeBytes), name);
  if (std::ranges::count(text, '.') > kMaxRecipeDots) fail("{}: holds more than {} dots", name, kMaxRecipeDots);
  return toml::parse(text);
} catch (const toml::parse_error& error) {
  fail("{}, line {}: {}", fs::path(name), error.source().begin.line, error.description());
}

void apply_recipe(Recipe& recipe, const std::string& name, int depth = 0) {
  constexpr int kDeepestExtension = 8;
  const toml::table root = parse_recipe(name);
  const RecipeReader reader(name);
  RecipeReader::Keyed entries = reader.entries_of(root);
  if (const auto extends = entries.extract("extends")) {
    const std::string base = extends.mapped()->value_or(std::string());
    if (base.empty() || depth == kDeepestExtension)
      fail("{} must name another recipe, at most {} deep", reader.place_of(*extends.mapped(), "extends"),
           kDeepestExtension);
    apply_recipe(recipe, built_in_recipe(base) ? base : (fs::path(name).parent_path() / base).string(), depth + 1);
  }
  if (const auto grid = entries.extract("grid")) {
    if (!grid.mapped()->is_table()) fail("{} must be a table of axes", reader.place_of(*grid.mapped(), "grid"));
    reader.add_axes(*grid.mapped()->as_table(), "", recipe.grid);
  }
  apply_settings(recipe, reader.settings_in(entries));
}

}  // namespace

const PhaseRecipe& Recipe::of(Phase phase) const {
  if (phase == Phase::kAlign) return align;
  return phase == Phase::kInject ? inject : remove;
}

PhaseRecipe& Recipe::of(Phase phase) { return const_cast<PhaseRecipe&>(std::as_const(*this).of(phase)); }

void apply_settings(Recipe& recipe, std::span<const Setting> settings) {
  const std::vector<Option> options = options_of(recipe);
  for (const auto& [key, value, place] : settings) {
    for (const Option& option : options) {
      if (option.answers_to(key)) option.set(value, place);
    }
  }
}

Recipe load_recipe(const std::string& name) {
  static const Recipe defaults = [] {
    Recipe demo;
    apply_recipe(demo, "demo");
    return demo;
  }();
  Recipe recipe = defaults;
  if (!name.empty()) apply_recipe(recipe, name);
  return recipe;
}

}  // namespace bistable
