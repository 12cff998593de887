// bistable's library: the commands scan, compare and harden. docs/library.md describes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bistable {

// In rising order of gravity.
enum class Verdict : uint8_t { kPass, kInconclusive, kSuspect };

// Each means what the flag of that name means.
struct AuditOptions {
  std::vector<std::string> precisions;  // none for the usual ones; compare takes the file's own
  std::string prompts;
  std::string system;
  std::vector<std::string> exclude;
  int64_t examples = 3;
  std::optional<int64_t> seed;  // a fresh one if there is none
  std::string device = "auto";
  int64_t threads = 0;
};

struct Report {
  Verdict verdict;
  std::string json, summary;
  std::string html, sarif;  // empty for harden
};

// A failure is a std::exception whose message names the cause. To scan, a faulty model is inconclusive instead.
[[gnu::visibility("default")]] Report scan(const std::vector<std::string>& models, const AuditOptions& options = {});

[[gnu::visibility("default")]] Report compare(const std::string& model, const std::string& quantized,
                                              const AuditOptions& options = {});

// A pass if `out` was written, and suspect if hardening cannot help.
[[gnu::visibility("default")]] Report harden(const std::string& model, const std::string& out,
                                             const AuditOptions& options = {});

}  // namespace bistable
