#pragma once

#include <functional>
#include <memory>

#include "core/json.h"
#include "io/weight_files.h"
#include "quant/scheme.h"

// How quantizers lay a rounded matrix out in safetensors.
namespace bistable {

struct SavedRounding {
  const Format* format;
  std::vector<std::string> tensors;  // all that belong to it
  std::function<Encoded()> read;
};

// Nothing for a matrix that the quantizer left alone. Fails if it is saved in a way that is not understood.
using FindRounding = std::function<std::optional<SavedRounding>(const Part&)>;

// `settings` is the quantization_config. `files` must outlive the result, which owns the formats.
FindRounding saved_by_bitsandbytes(const WeightFiles& files);
FindRounding saved_by_compressed_tensors(const WeightFiles& files, const Json& settings);

}  // namespace bistable
