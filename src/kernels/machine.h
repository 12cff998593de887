#pragma once

#include "core/json.h"

namespace bistable {

// {devices, instruction_sets, bf16_instructions, threads, libraries}: what this build has, and can use here.
Json describe_machine();

}  // namespace bistable
