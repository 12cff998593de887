#pragma once

#include "core/json.h"

namespace bistable {

// Call it first. It tunes the allocators, and lets ATEN_CPU_CAPABILITY hold our kernels back as it does libtorch's.
void prepare_process();

// {devices, instruction_sets, bf16_instructions, threads, libraries}: what this build has, and can use here.
Json describe_machine();

}  // namespace bistable
