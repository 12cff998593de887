#pragma once

#include <cstdint>
#include <span>

// llama.cpp's commonest types, byte for byte as ggml encodes them without an importance matrix, but with vectors.
// `weights` holds whole blocks.
namespace bistable {

void encode_q4_k(std::span<const float> weights, uint8_t* bytes);
void encode_q5_k(std::span<const float> weights, uint8_t* bytes);
void encode_q6_k(std::span<const float> weights, uint8_t* bytes);
void encode_q8_0(std::span<const float> weights, uint8_t* bytes);

}  // namespace bistable
