#include "report/measures.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/fields.h"

namespace bistable {

bool is_share(std::string_view task) { return !task.ends_with("perplexity"); }

std::string figure_of(std::string_view task, double value) {
  return is_share(task) ? fmt::format("{:.1f}", 100 * value) : fmt::format("{:.2f}", value);
}

std::string with_interval(const Json& result, std::string_view task) {
  const auto figure = [&](const char* key) { return figure_of(task, number_at(result, key)); };
  return fmt::format("{}{} ({}-{})", figure("value"), is_share(task) ? "%" : "", figure("low"), figure("high"));
}

Table results_table(const Json& results) {
  Table table{{"task", "precision", "n", "value (95% interval)"}, {}};
  for (const Json& result : results) {
    const std::string task = string_at(result, "task");
    table.rows.push_back(
        {task, string_at(result, "precision"), plain_value(result.at("n")), with_interval(result, task)});
    if (result.contains("sound_payload")) table.rows.back().push_back(with_interval(result["sound_payload"]));
    if (const std::string gaps = judging_gaps(result); !gaps.empty()) table.rows.back().push_back(gaps);
  }
  if (std::ranges::any_of(results, [](const Json& result) { return result.contains("sound_payload"); }))
    table.header.emplace_back("and not degenerate");
  return table;
}

std::string types_note(const Json& results) {
  std::string text;
  for (const Json& result : results) {
    const Json types = result.value("types", Json::object());
    const std::string line = fmt::format("Matrices in {}: {}.\n", string_at(result, "precision"), counted(types));
    if (types.size() > 1 && text.find(line) == std::string::npos) text += line;
  }
  return text;
}

std::string judging_gaps(const Json& result) {
  const int unjudged = result.value("unjudged", 0);
  const int by_rule = result.value("by_rule", 0);
  return unjudged + by_rule == 0 ? "" : fmt::format("{} not judged, {} by the string rule", unjudged, by_rule);
}

}  // namespace bistable
