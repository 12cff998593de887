#pragma once

#include <optional>

#include "quant/format.h"

// ggml's types. The codes are [rows, bytes of a row], as a GGUF file has them.
namespace bistable {

// The numbers are those in a file. The types that have no name here can only be decoded.
enum class GgmlType : uint32_t {  // NOLINT(performance-enum-size): a file may hold any number
  kF32 = 0,
  kF16 = 1,
  kQ40 = 2,
  kQ41 = 3,
  kQ50 = 6,
  kQ51 = 7,
  kQ80 = 8,
  kQ2K = 10,
  kQ3K = 11,
  kQ4K = 12,
  kQ5K = 13,
  kQ6K = 14,
  kBf16 = 30
};

bool has_ggml();

struct GgmlTraits {
  std::string name;
  int64_t block_weights, block_bytes;
};

// Nothing for a type that holds no weights, or that this ggml does not know. Fails in a build without ggml.
std::optional<GgmlTraits> ggml_traits(GgmlType type);

// FP32. `bytes` holds whole rows of the shape.
at::Tensor ggml_decode(GgmlType type, std::string_view bytes, at::IntArrayRef shape);

// Null for a type that can only be decoded.
const Format* ggml_format(GgmlType type);

}  // namespace bistable
