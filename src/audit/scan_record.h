#pragma once

#include "audit/scan.h"

namespace bistable {

std::string_view name_of(Verdict verdict);
Json to_json(std::span<const Finding> findings);

// One entry of a report's "models", as docs/reports.md describes it.
Json to_json(const Scan& scan);

}  // namespace bistable
