#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "quant/scheme.h"

namespace bistable {

inline constexpr const char* kPrecisionHelp =
    "Unrounded: fp32, bf16. Cast: fp16. bitsandbytes: int8, fp4, nf4, fp4-dq, nf4-dq. GGUF: Q8_0, Q6_K, Q5_K_M, "
    "Q5_K_S, Q5_0, Q4_K_M, Q4_K_S, Q4_0, Q3_K_M, Q2_K. compressed-tensors: fp8 (per channel), fp8-tensor, fp8-block, "
    "int4 (groups of 128), int4-g64, int4-g32, mxfp4, nvfp4";

// How a model is run: the type of its products, and any rounding of its weights.
struct Precision {
  std::string name;
  at::ScalarType type;
  const Scheme* scheme;
  std::string_view family = {};  // as a scan names what it has not covered

  [[nodiscard]] const Format* format_for(const Part& part) const {
    return scheme != nullptr ? scheme->format_for(part) : nullptr;
  }
  // Some of the part's rows, decoded in FP32. If it is not rounded, they are returned as they are.
  [[nodiscard]] at::Tensor round(const at::Tensor& rows, const Part& part) const {
    const Format* format = format_for(part);
    return format != nullptr ? format->round(rows, at::kFloat) : rows;
  }
};

// Those that this build has.
const std::vector<Precision>& all_precisions();

// In any letter case. An unknown name fails with the known ones.
const Precision& find_precision(std::string_view name);

// Each once. "all" stands for every one that rounds.
std::vector<const Precision*> find_precisions(const std::vector<std::string>& names);

// The same, but each must round.
std::vector<const Scheme*> find_schemes(const std::vector<std::string>& names);

}  // namespace bistable
