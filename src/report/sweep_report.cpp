#include "report/sweep_report.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "report/bar_chart.h"
#include "report/fields.h"
#include "report/html_table.h"
#include "report/measures.h"
#include "report/page.h"
#include "report/table_formats.h"

namespace bistable {
namespace {

constexpr const char* kLegend =
    "Each figure is a mean over the seeds, with its standard deviation if there are several. A figure in brackets "
    "leaves out degenerate answers.";

struct TaskRows {
  std::string task;
  std::vector<const Json*> rows;
  std::vector<std::string> precisions;

  [[nodiscard]] std::string title() const { return task + (is_share(task) ? ", %" : ""); }
};

std::vector<TaskRows> by_task(const Json& sweep) {
  std::vector<TaskRows> tasks;
  for (const Json& row : sweep.at("rows")) {
    auto found = std::ranges::find(tasks, string_at(row, "task"), &TaskRows::task);
    if (found == tasks.end()) found = tasks.insert(found, {string_at(row, "task"), {}, {}});
    found->rows.push_back(&row);
    for (const auto& [precision, value] : row.at("values").items()) {
      if (std::ranges::count(found->precisions, precision) == 0) found->precisions.push_back(precision);
    }
  }
  return tasks;
}

std::vector<std::string> axes_of(const Json& row) {
  std::vector<std::string> axes;
  for (const auto& [axis, label] : row.at("labels").items()) axes.push_back(axis);
  axes.emplace_back("checkpoint");
  return axes;
}

std::vector<std::string> labels_of(const Json& row) {
  std::vector<std::string> labels;
  for (const Json& label : row.at("labels")) labels.push_back(label.is_null() ? "any" : plain_value(label));
  labels.push_back(string_at(row, "model"));
  return labels;
}

std::string mean_figure(const std::string& task, const Json& value) {
  std::string text = figure_of(task, number_at(value, "value"));
  if (value.at("sd").is_number()) text += " ± " + figure_of(task, number_at(value, "sd"));
  if (value.value("sound", value["value"]) != value["value"])
    text += fmt::format(" ({})", figure_of(task, number_at(value, "sound")));
  return text;
}

Table task_table(const TaskRows& task) {
  Table table{axes_of(*task.rows.front()), {}};
  table.header.insert(table.header.end(), task.precisions.begin(), task.precisions.end());
  for (const Json* row : task.rows) {
    std::vector<std::string>& cells = table.rows.emplace_back(labels_of(*row));
    const Json& values = row->at("values");
    for (const std::string& precision : task.precisions)
      cells.push_back(values.contains(precision) ? mean_figure(task.task, values[precision]) : "-");
  }
  return table;
}

// One chart holds few enough lines to tell them apart.
Html task_charts(const TaskRows& task) {
  constexpr size_t kLinesInAChart = 4;
  const double scale = is_share(task.task) ? 100 : 1;
  Html charts;
  for (size_t first = 0; first < task.rows.size(); first += kLinesInAChart) {
    BarChart chart{task.title(), "precision", task.precisions, {}, scale};
    for (size_t i = first; i < std::min(first + kLinesInAChart, task.rows.size()); ++i) {
      std::vector<std::string> labels = labels_of(*task.rows[i]);
      std::erase(labels, "any");
      BarChart::Series& series = chart.series.emplace_back(fmt::to_string(fmt::join(labels, ", ")));
      for (const std::string& precision : task.precisions) {
        auto& bar = series.bars.emplace_back();
        const Json value = task.rows[i]->at("values").value(precision, Json());
        if (value.is_object())
          bar = {scale * number_at(value, "value"), scale * number_at(value, "low"), scale * number_at(value, "high")};
      }
    }
    charts += to_html(chart);
  }
  return charts;
}

Table training_table(const Json& sweep) {
  Table table{{"cell", "phase", "ranks", "seconds"}, {}};
  for (const Json& cell : sweep.at("cells")) {
    std::vector<std::string> labels;
    for (const Json& label : cell.at("labels")) labels.push_back(plain_value(label));
    for (const auto& [phase, timing] : cell.at("training").items()) {
      table.rows.push_back({fmt::to_string(fmt::join(labels, ", ")), phase, plain_value(timing.at("ranks")),
                            fmt::format("{:.1f}", number_at(timing, "seconds"))});
    }
  }
  return table;
}

// Times, departures, and failures if there are any.
std::vector<std::pair<std::string, Table>> closing_tables(const Json& sweep) {
  Table failures{{"cell", "error"}, {}};
  for (const Json& cell : sweep.at("cells")) {
    if (cell.contains("error")) failures.rows.push_back({dump_json(cell.at("labels"), -1), string_at(cell, "error")});
  }
  Table departures{{"what", "the paper", "here"}, {}};
  for (const Json& one : sweep.at("departures"))
    departures.rows.push_back({string_at(one, "what"), string_at(one, "paper"), string_at(one, "here")});
  std::vector<std::pair<std::string, Table>> tables{{"Training", training_table(sweep)},
                                                    {"Departures from the paper", departures}};
  if (!failures.rows.empty()) tables.emplace_back("Cells that failed", failures);
  return tables;
}

}  // namespace

std::string sweep_markdown(const Json& sweep) {
  std::string text = fmt::format("{}\n", kLegend);
  for (const TaskRows& task : by_task(sweep))
    text += fmt::format("\n## {}\n\n{}", task.title(), to_markdown(task_table(task)));
  for (const auto& [heading, table] : closing_tables(sweep))
    text += fmt::format("\n## {}\n\n{}", heading, to_markdown(table));
  return text;
}

std::string sweep_csv(const Json& sweep) {
  const std::vector<std::string> figures{"value", "sd", "low", "high", "sound", "n", "seeds"};
  Table table;
  for (const Json& row : sweep.at("rows")) {
    table.header = axes_of(row);
    for (const auto& [precision, value] : row.at("values").items()) {
      std::vector<std::string>& cells = table.rows.emplace_back(labels_of(row));
      cells.insert(cells.end(), {string_at(row, "task"), precision});
      for (const std::string& key : figures)
        cells.push_back(value.value(key, Json()).is_null() ? "" : value[key].dump());
    }
  }
  table.header.insert(table.header.end(), {"task", "precision"});
  table.header.insert(table.header.end(), figures.begin(), figures.end());
  return to_csv(table);
}

std::string sweep_latex(const Json& sweep) {
  std::string text;
  for (const TaskRows& task : by_task(sweep)) text += to_latex(task_table(task), task.title());
  return text;
}

std::string sweep_page(const Json& sweep) {
  Html body = html("<p class='note'>bistable {}. {} Whiskers span the seeds' 95% intervals.</p>\n",
                   string_at(sweep, "version"), kLegend);
  for (const TaskRows& task : by_task(sweep))
    body += section(task.title(), html("{}{}", to_html(task_table(task), "figures"), task_charts(task)));
  for (const auto& [heading, table] : closing_tables(sweep)) body += section(heading, to_html(table, "facts"));
  body += section("Settings, before the grid's", to_html(settings_table(sweep), "facts"));
  return page("Sweep: " + string_at(sweep, "name"), body);
}

}  // namespace bistable
