#pragma once

#include <c10/core/Device.h>

#include <string>
#include <vector>

namespace bistable::kernels {

struct CheckResult {
  std::string kernel;
  std::string problem;  // empty if it passed
};

// Compares what each kernel gives on the device with its definition on the CPU, in FP32 and BF16. On a GPU, it trusts
// those that pass, and the others take their definitions.
std::vector<CheckResult> check_kernels(c10::Device device);

}  // namespace bistable::kernels
