#pragma once

#include <gmock/gmock.h>

#include "core/error.h"

namespace bistable {

inline auto fails_with(const std::string& text) { return testing::ThrowsMessage<Error>(testing::HasSubstr(text)); }

}  // namespace bistable
