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

// A copy of a tensor, of any type, that must be there and take so many bytes.
at::Tensor read_bytes(const WeightFiles& files, const std::string& name, int64_t count);
// The same for one that must have this type and shape.
at::Tensor read_exactly(const WeightFiles& files, const std::string& name, at::ScalarType type, at::IntArrayRef shape);

}  // namespace bistable
