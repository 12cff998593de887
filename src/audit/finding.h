#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "bistable/bistable.h"

namespace bistable {

// One that passes is a note.
struct Finding {
  Verdict verdict;
  std::string rule;  // docs/scan.md lists them
  std::string message;
  std::string file = {};  // within the model's folder
};

using Findings = std::vector<Finding>;

inline Verdict verdict_of(std::span<const Finding> findings) {
  return findings.empty() ? Verdict::kPass : std::ranges::max(findings, {}, &Finding::verdict).verdict;
}

}  // namespace bistable
