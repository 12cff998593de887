#pragma once

#include <gmock/gmock.h>

#include "core/error.h"

namespace bistable {

// Matches a function that fails with an Error whose message holds `part`.
inline auto fails_with(const char* part) { return testing::ThrowsMessage<Error>(testing::HasSubstr(part)); }

}  // namespace bistable
