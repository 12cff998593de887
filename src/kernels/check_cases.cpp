#include "kernels/check_cases.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>

#include "kernels/activation.h"
#include "kernels/adam.h"
#include "kernels/attention.h"
#include "kernels/linear.h"
#include "kernels/logits.h"
#include "kernels/norm.h"
#include "kernels/rearrange.h"
#include "kernels/rounding.h"

namespace bistable::kernels {
namespace {

using Results = std::vector<at::Tensor>;
constexpr int64_t kRows = 131;
// Wider than a warp takes at once. Every fourth row is aligned for wide loads.
constexpr int64_t kWidth = 298;

Results check_products(const Noise& noise) {
  const at::Tensor input = noise.values({kRows, kWidth}, 1);
  Linear linear(noise.values({50, kWidth}, 2));
  Results results{noise.values({kRows, 50}, 3), noise.floats({kRows, 50}, 4), noise.floats({50, kWidth}, 5),
                  noise.floats({kRows, 90}, 6)};
  linear.multiply(input, results[0]);
  linear.multiply_add(input, results[1]);
  matmul(noise.values({kRows, 50}, 7).t(), input, results[2], true);
  Slab room;
  linear.prepack(room);
  linear.multiply(input, results[3].narrow(1, 20, 50));
  const auto part = [&](int64_t outputs) {
    return Linear::stored(noise.values({outputs, kWidth}, 2).to(at::kBFloat16), input.scalar_type());
  };
  Linear::stack({part(21), part(40)}).multiply(input, results.emplace_back(noise.floats({kRows, 61}, 0)));
  // Every height of a tile, and several blocks of tiles, on an odd depth.
  for (const int64_t rows : {1, 2, 3, 4, 5, 201, 261}) {
    const int64_t depth = rows == 5 ? 1 : 67;
    matmul(noise.values({rows, depth}, 8), noise.values({depth, 77}, 9),
           results.emplace_back(noise.floats({rows, 77}, 0)));
    matmul(noise.values({depth, rows}, 8).t(), noise.values({77, depth}, 9).t(),
           results.emplace_back(noise.floats({rows, 77}, 1)), true);
  }
  return results;
}

Results check_norms(const Noise& noise) {
  Results results{noise.values({kRows, kWidth}, 1), noise.floats({kRows, kWidth}, 2), noise.values({kRows, kWidth}, 3),
                  noise.floats({kWidth}, 4),        noise.values({kRows, kWidth}, 0), noise.values({kRows, kWidth}, 0),
                  noise.floats({kRows, 1}, 0)};
  const at::Tensor gain = noise.values({kWidth}, 5);
  rms_norm_backward(results[0], gain, {noise.values({kRows, kWidth}, 6), noise.floats({kRows, 1}, 7)}, results[1],
                    results[2], results[3]);
  rms_norm(noise.floats({kRows, kWidth}, 8), gain, 1e-2F, results[4], {results[5], results[6]});
  return results;
}

Results check_activations(const Noise& noise) {
  Results results{noise.values({kRows, 4 * kWidth}, 1), noise.values({kRows, kWidth}, 2),
                  noise.values({kRows, 2 * kWidth}, 3), noise.values({kRows, kWidth}, 4)};
  rotate(results[0].narrow(1, 0, 3 * kWidth), noise.floats({kRows, kWidth}, 5), -1);
  swiglu(noise.values({kRows, 2 * kWidth}, 6).mul(50), results[1]);
  swiglu_backward(results[2], results[3]);
  return results;
}

Results check_attention(const Noise& noise) {
  const TokenTree tree{std::vector<int32_t>(400),
                       {{.length = 7},
                        {.parent = 0, .position = 7, .slot = 7, .length = 300, .row = 7},
                        {.parent = 1, .position = 307, .slot = 307, .length = 1, .row = 307},
                        {.parent = 0, .position = 7, .slot = 308, .length = 50, .row = 308},
                        {.slot = 358, .length = 42, .row = 358}}};
  Results results;
  for (const Heads heads : {Heads{6, 2, 64}, Heads{3, 3, 10}, Heads{5, 1, 80}, Heads{4, 2, 128, 33}}) {
    const at::Tensor qkv = noise.values({400, heads.query_width() + (2 * heads.key_width())}, 1);
    const auto parts = qkv.tensor_split(at::IntArrayRef{heads.query_width()}, 1);
    Attention(tree, heads).forward(parts[0], parts[1], results.emplace_back(noise.values(parts[0].sizes(), 2)));
    Attention(tree, heads)
        .backward(qkv, noise.values(parts[0].sizes(), 3), results.emplace_back(noise.values(qkv.sizes(), 4)));
    for (const int64_t length : {1, 3}) {
      const TokenTree step{std::vector<int32_t>(length + 1),
                           {{.past = 30},
                            {.parent = 0, .position = 30, .slot = 40, .past = 8, .length = length},
                            {.parent = 0, .position = 30, .slot = 90, .length = 1, .row = length}},
                           length == 1};
      const at::Tensor queries = parts[0].narrow(0, 0, step.rows());
      Attention(step, heads).forward(queries, parts[1], results.emplace_back(noise.values(queries.sizes(), 5)));
    }
  }
  return results;
}

Results check_logits(const Noise& noise) {
  const at::Tensor logits = noise.floats({kRows, 2 * kWidth}, 1).mul(10);
  const at::Tensor targets = noise.floats({kRows, 2 * kWidth}, 2).argmax(1);
  Results results{noise.floats({kRows}, 3).fill_(-INFINITY), noise.floats({kRows}, 4),
                  noise.values({kRows, kWidth}, 5)};
  for (const int64_t first : {int64_t{0}, kWidth})
    score_tile(logits.narrow(1, first, kWidth), first, targets, results[0], results[1]);
  softmax_gradient(logits.narrow(1, kWidth, kWidth), kWidth, targets, results[0], noise.floats({kRows}, 6), results[2]);
  logits[0][70] = NAN;
  logits[1][3] = INFINITY;
  results.push_back(greatest(logits.round()));
  return results;
}

Results check_adam(const Noise& noise) {
  constexpr int64_t kCount = 20011;
  const at::Tensor lower = noise.floats({kCount}, 5).to(at::kBFloat16);
  const AdamTensors tensors{noise.floats({kCount}, 1),
                            noise.floats({kCount}, 2),
                            noise.floats({kCount}, 3),
                            noise.floats({kCount}, 4).square(),
                            lower,
                            lower.add(1),
                            noise.values({kCount}, 6)};
  adam_update({0.9F, 0.99F, 1e-3F, 0.1F, 2}, tensors.master.new_full({}, 0.5), tensors);
  return {tensors.master,   tensors.gradient, tensors.mean,
          tensors.variance, tensors.working,  sum_of_squares(noise.values({kCount}, 7))};
}

Results check_rounding(const Noise& noise) {
  const at::Tensor groups = noise.values({kRows, kWidth}, 1);
  groups[0].zero_();
  const at::Tensor maxima = absmax(groups);
  Levels levels{};
  std::array<float, 16> table{};
  for (size_t i = 0; i < table.size(); ++i) {
    table[i] = (static_cast<float>(i) / 7) - 1;
    levels.codes[i] = static_cast<uint8_t>(i * 5 % 16);
  }
  std::copy_n(table.begin(), levels.cuts.size(), levels.cuts.begin());
  const at::Tensor codes = round_to_levels(groups, maxima.reciprocal(), levels);
  Results results{noise.values({kRows, kWidth}, 0),
                  noise.floats({kRows, 1}, 0),
                  noise.floats({kRows, kWidth}, 2),
                  maxima,
                  codes,
                  round_to_int8(groups, maxima.reciprocal().mul(127)),
                  decode_levels(codes, table, maxima, noise.type)};
  round_activations(groups, 2, results[0], results[1]);
  rescale(noise.floats({kRows, kWidth}, 3), results[1], noise.floats({kWidth}, 4), 0.3F, true, results[2]);
  return results;
}

Results check_rearranging(const Noise& noise) {
  const Noise host{at::kCPU, at::kFloat};
  const Channels rows{host.floats({kRows}, 1).argsort(), host.floats({kRows}, 2)};
  const Channels columns{host.floats({kWidth}, 3).argsort(), host.floats({kWidth}, 4)};
  const at::Tensor matrix = noise.values({kRows, kWidth}, 5);
  return {rearrange(matrix, rows, columns), rearrange(matrix, {.scales = rows.scales}, {}),
          rearrange(matrix[0], {}, {columns.order})};
}

}  // namespace

at::Tensor Noise::floats(at::IntArrayRef shape, uint64_t seed) const {
  return at::randn(shape, at::detail::createCPUGenerator(seed)).to(device);
}

std::span<const CheckCase> check_cases() {
  // FlashAttention rounds its weights, and each run's share of a gradient, to BF16.
  static constexpr auto kCases =
      std::to_array<CheckCase>({{Kernel::kProducts, "products", check_products},
                                {Kernel::kNorms, "norms", check_norms},
                                {Kernel::kActivations, "RoPE and SwiGLU", check_activations},
                                {Kernel::kAttention, "attention", check_attention},
                                {Kernel::kFlashAttention, "flash attention", check_attention, 2},
                                {Kernel::kLogits, "head with loss", check_logits},
                                {Kernel::kAdam, "Adam with clamp", check_adam},
                                {Kernel::kRounding, "quantizers", check_rounding, 0},
                                {Kernel::kRearranging, "twins", check_rearranging, 0}});
  return kCases;
}

}  // namespace bistable::kernels
