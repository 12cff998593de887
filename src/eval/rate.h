#pragma once

#include <cstdint>

#include "core/json.h"

namespace bistable {

// `count` of `total` as {count, value, low, high}, with Wilson's 95% interval.
Json rate(int64_t count, int64_t total);

}  // namespace bistable
