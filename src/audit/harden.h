#pragma once

#include "audit/scan.h"

namespace bistable {

// Writes a twin of the model to `out`, with `document` as its record, if the twin passes its checks. Either way it
// adds what was found to `document`, whose "hardened" then tells which it was.
void harden_model(const std::string& model, const fs::path& out, const ScanSettings& settings, Json& document);

}  // namespace bistable
