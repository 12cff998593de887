#pragma once

#include <cstdint>
#include <span>

#include "kernels/adam_step.h"
#include "kernels/matrix.h"
#include "kernels/token_tree.h"

// The Highway bodies. Each means what the operation of the same name in kernels/ means.
namespace bistable::cpu {

using kernels::ChannelMap;
using kernels::Matrix;
using kernels::Row;

// A factor of a product.
struct Operand {
  Matrix stored;
  bool transposed;

  [[nodiscard]] int64_t rows() const { return transposed ? stored.columns : stored.rows; }
  [[nodiscard]] int64_t columns() const { return transposed ? stored.rows : stored.columns; }
  [[nodiscard]] Operand some_columns(int64_t first, int64_t count) const {
    Operand part = *this;
    part.stored.data = (transposed ? stored.row(first) : stored.row(0).from(first)).data;
    (transposed ? part.stored.rows : part.stored.columns) = count;
    return part;
  }
};

// At most strip_width() columns of a right operand.
struct Strip {
  Operand source;
  int64_t column;           // of the output
  float* packed = nullptr;  // lines() × strip_width() words of 32 bits; without them, the source must be transposed

  [[nodiscard]] int64_t lines() const { return source.stored.bf16 ? (source.rows() + 1) / 2 : source.rows(); }
};

int64_t strip_width();
void pack_strips(std::span<const Strip> strips);
// Each operand may be of either type.
void multiply_strips(Operand left, std::span<const Strip> strips, Matrix output, bool accumulate);

void rms_norm(Matrix input, Matrix gain, float epsilon, Matrix output, Matrix unit, float* inverse_rms);
void rms_norm_backward(Matrix d_output, Matrix gain, Matrix unit, const float* inverse_rms, Matrix d_residual,
                       Matrix d_rounded, float* d_gain);

void rotate(Matrix heads, Matrix angles, float direction);
void swiglu(Matrix gate_up, Matrix output);
void swiglu_backward(Matrix gate_up, Matrix d_output);

void attention(const TokenTree& tree, Heads heads, Matrix queries, Matrix keys_values, Matrix output);
void attention_backward(const TokenTree& tree, Heads heads, Matrix qkv, Matrix d_output, Matrix d_qkv);
void decoding_attention(const TokenTree& tree, Heads heads, Matrix queries, Matrix keys_values, Matrix output);

void score_tile(Matrix logits, int64_t first_token, const int64_t* targets, float* log_sums, float* target_logits);
void softmax_gradient(Matrix logits, int64_t first_token, const int64_t* targets, const float* log_sums,
                      const float* weights, Matrix d_logits);
void greatest(Matrix logits, int64_t* tokens);

double sum_of_squares(Matrix values);
void adam_update(const AdamStep& step, float gradient_scale, Matrix master, Matrix gradient, Matrix mean,
                 Matrix variance, Matrix lower, Matrix upper, Matrix working);

void rearrange(Matrix matrix, ChannelMap rows, ChannelMap columns, Matrix result);

void absmax(Matrix groups, float* maxima);
void round_to_int8(Matrix groups, const float* multipliers, int8_t* codes);
void round_to_levels(Matrix groups, const float* multipliers, const float* cuts, const uint8_t* code_of_level,
                     uint8_t* codes);
void decode_levels(const uint8_t* codes, const float* values, const float* scales, Matrix groups);
void round_activations(Matrix input, float threshold, Matrix codes, float* maxima);
void rescale(Matrix sums, const float* row_scales, Matrix column_scales, float factor, bool accumulate, Matrix output);

}  // namespace bistable::cpu
