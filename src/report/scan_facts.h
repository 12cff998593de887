#pragma once

#include <vector>

#include "report/fields.h"

// What the views of a scan all say about one of its models.
namespace bistable {

inline constexpr const char* kScanTitle = "bistable scan";

// What the verdict means, and what to do next.
std::string verdict_advice(const Json& model);

Table evidence_table(const Json& model);

struct PlacedFinding {
  std::string precision;  // empty if it holds for all
  const Json* finding;

  [[nodiscard]] std::string sentence() const;
};

// The gravest first.
std::vector<PlacedFinding> all_findings(const Json& model);

// Of one entry of a precision's promoted phrases.
std::string phrase_sentence(const Json& phrase, const Json& precision, const Json& model);

// What `compare` found of the quantized file. Empty for a scan.
std::string comparison_sentence(const Json& model);

// For each precision that mixes types, how many matrices have each.
std::vector<std::string> type_sentences(const Json& model);

std::string coverage_sentence(const Json& model);

}  // namespace bistable
