#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "core/unicode.h"
#include "report/scan_facts.h"
#include "report/scan_report.h"

namespace bistable {
namespace {

std::string uri_of(const Json& model, const std::string& file) {
  const std::string path =
      std::filesystem::path(string_at(model, "model")).append(file.empty() ? "config.json" : file).lexically_normal();
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char byte : path) {
    const bool is_plain =
        std::isalnum(byte) != 0 || std::string_view("/-._~").find(static_cast<char>(byte)) != std::string_view::npos;
    uri += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

// SARIF reads square brackets as links, and braces as placeholders.
std::string message_text(std::string_view text) {
  std::string escaped;
  for (const char byte : printable(text)) {
    if (byte == '[' || byte == ']' || byte == '\\') escaped += '\\';
    if (byte == '{' || byte == '}') escaped += byte;
    escaped += byte;
  }
  return escaped;
}

Json result_of(const PlacedFinding& placed, const Json& model) {
  const std::string level = string_at(*placed.finding, "level");
  const Json place{{"artifactLocation", {{"uri", uri_of(model, string_at(*placed.finding, "file"))}}},
                   {"region", {{"startLine", 1}}}};
  Json result{{"ruleId", placed.finding->at("rule")},
              {"level", "note"},
              {"message", {{"text", message_text(placed.sentence())}}}};
  if (level != "note") result["level"] = level == "suspect" ? "error" : "warning";
  result["locations"].push_back({{"physicalLocation", place}});
  return result;
}

}  // namespace

std::string scan_sarif(const Json& report) {
  Json rules = Json::array();
  Json results = Json::array();
  Json verdicts = Json::array();
  for (const Json& model : report.at("models")) {
    verdicts.push_back({{"model", model.at("model")},
                        {"verdict", model.at("verdict")},
                        {"not_covered", model.at("not_covered")},
                        {"inputs", model.at("inputs")}});
    for (const PlacedFinding& placed : all_findings(model)) {
      results.push_back(result_of(placed, model));
      const Json rule{{"id", placed.finding->at("rule")}};
      if (std::ranges::count(rules, rule) == 0) rules.push_back(rule);
    }
  }
  const Json run{{"tool", {{"driver", {{"name", kScanTitle}, {"version", report.at("version")}, {"rules", rules}}}}},
                 {"results", results},
                 {"properties", {{"settings", report.at("settings")}, {"models", verdicts}}}};
  return dump_json({{"version", "2.1.0"}, {"runs", Json::array({run})}}) + "\n";
}

}  // namespace bistable
