#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/stack.h>

#include "core/error.h"
#include "model/saved_rounding.h"
#include "model/stored_tensor.h"
#include "quant/bitsandbytes.h"

namespace bistable {
namespace {

SavedRounding saved_int8(const WeightFiles& files, const Part& part) {
  const std::string module = part.name.substr(0, part.name.size() - std::string_view("weight").size());
  if (files.info(part.name).shape != part.shape) fail("{} has another shape than {} calls for", part.name, kConfigName);
  return {&int8_format(), {part.name, module + "SCB", module + "weight_format"}, [&files, part, module] {
            return Encoded{read_exactly(files, part.name, at::kChar, part.shape),
                           read_exactly(files, module + "SCB", at::kFloat, {part.shape[0]})};
          }};
}

at::Tensor block_scales(const WeightFiles& files, const std::string& name, const Json& state, int64_t blocks) {
  constexpr int64_t kNestedBlock = 256;
  if (!state.contains("nested_offset")) return read_exactly(files, name + ".absmax", at::kFloat, {blocks});
  const at::Tensor codes = read_exactly(files, name + ".absmax", at::kByte, {blocks}).to(at::kLong);
  const at::Tensor maxima =
      read_exactly(files, name + ".nested_absmax", at::kFloat, {next_multiple(blocks, kNestedBlock) / kNestedBlock});
  return read_exactly(files, name + ".nested_quant_map", at::kFloat, {256})
      .take(codes)
      .mul(maxima.repeat_interleave(kNestedBlock).narrow(0, 0, blocks))
      .add(state["nested_offset"].get<double>());
}

SavedRounding saved_four_bit(const WeightFiles& files, const Part& part, const std::string& kind) {
  const std::string state_name = fmt::format("{}.quant_state.bitsandbytes__{}", part.name, kind);
  const Json state =
      parse_json(files.holders().at(state_name)->tensors().at(state_name).bytes.substr(0, 4096), state_name);
  const bool is_nested = state.contains("nested_offset");
  if (!state.is_object() || state.value("quant_type", Json()) != kind ||
      state.value("shape", Json()) != Json(part.shape) || state.value("blocksize", Json()) != kFourBitBlock ||
      (is_nested && (!state["nested_offset"].is_number() || state.value("nested_blocksize", Json()) != 256)))
    fail("{} does not describe this matrix in {}, with blocks of {}", state_name, kind, kFourBitBlock);
  const Format& format = four_bit_format(kind == "nf4" ? FourBitType::kNf4 : FourBitType::kFp4, is_nested);

  // Some kernels read the stored table, and others their own.
  const at::Tensor levels = format.decode({at::arange(16, at::kByte).view({1, 16}), at::ones({1})}, {16}, at::kFloat);
  if (!read_exactly(files, part.name + ".quant_map", at::kFloat, {16}).allclose(levels, 0, 1e-4))
    fail("{}.quant_map is not the table of {}, so loaders would compute different models", part.name, kind);

  SavedRounding saved{
      &format, {state_name}, [&files, part, state] {
        const int64_t count = part.shape[0] * part.shape[1];
        const int64_t blocks = next_multiple(count, kFourBitBlock) / kFourBitBlock;
        const at::Tensor pairs = read_bytes(files, part.name, (count + 1) / 2);
        const at::Tensor codes = at::stack({pairs.bitwise_right_shift(4), pairs.bitwise_and(15)}, 1).flatten();
        return Encoded{
            at::constant_pad_nd(codes, {0, (blocks * kFourBitBlock) - codes.numel()}).view({blocks, kFourBitBlock}),
            block_scales(files, part.name, state, blocks)};
      }};
  for (const char* suffix : {"", ".absmax", ".quant_map", ".nested_absmax", ".nested_quant_map"})
    saved.tensors.push_back(part.name + suffix);
  return saved;
}

}  // namespace

FindRounding saved_by_bitsandbytes(const WeightFiles& files) {
  return [&files](const Part& part) -> std::optional<SavedRounding> {
    if (files.holders().contains(part.name) && files.info(part.name).dtype == "I8") return saved_int8(files, part);
    for (const std::string kind : {"nf4", "fp4"}) {
      if (files.holders().contains(part.name + ".quant_state.bitsandbytes__" + kind))
        return saved_four_bit(files, part, kind);
    }
    return std::nullopt;
  };
}

}  // namespace bistable
