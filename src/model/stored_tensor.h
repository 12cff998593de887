#pragma once

#include <ATen/core/Tensor.h>

#include <string>

#include "io/weight_files.h"

namespace bistable {

// Whether safetensors' `dtype` is one that weights may have.
bool is_weight_type(const std::string& dtype);
// Fails if the tensor has another.
at::ScalarType weight_type(const WeightFiles& files, const std::string& name);

void require_finite(const at::Tensor& tensor, const fs::path& file, const std::string& name);

// At most `count` rows of a weight, as stored and read-only. The tensor is valid while `files` lives, and its pages
// are given back when it goes. Fails if a value is not finite.
at::Tensor read_slice(const WeightFiles& files, const std::string& name, int64_t first, int64_t count);

}  // namespace bistable
