#pragma once

#include <string>

#include "core/json.h"

// Views of the documents of scan and harden. What a model, its files or a user wrote stays text in each.
namespace bistable {

std::string scan_summary(const Json& report);
std::string scan_page(const Json& report);
std::string scan_sarif(const Json& report);

// Whether a file's bytes are those of a page or a SARIF log above.
bool is_scan_report(std::string_view bytes);

std::string harden_summary(const Json& report, std::string_view out);

}  // namespace bistable
