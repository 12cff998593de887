#include "quant/ggml_types.h"

#include "core/error.h"

#if BISTABLE_HAS_GGML
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>
#include <ggml.h>

#include <cstring>

#include "kernels/device.h"
#include "quant/celled_format.h"
#include "quant/ggml_encoders.h"

namespace bistable {
namespace {

void encode_blocks(GgmlType type, std::span<const float> weights, uint8_t* bytes) {
  if (type == GgmlType::kQ4K) return encode_q4_k(weights, bytes);
  if (type == GgmlType::kQ5K) return encode_q5_k(weights, bytes);
  if (type == GgmlType::kQ6K) return encode_q6_k(weights, bytes);
  if (type == GgmlType::kQ80) return encode_q8_0(weights, bytes);
  ggml_quantize_chunk(static_cast<ggml_type>(type), weights.data(), bytes, 0, 1, std::ssize(weights), nullptr);
}

// What every type does alike. The work is the CPU's, and the empty scales remember the device.
template <typename Base>
class GgmlFormat : public Base {
 public:
  explicit GgmlFormat(GgmlType type) : type_(type), traits_(ggml_traits(type).value_or(GgmlTraits())) {}

  [[nodiscard]] std::string_view name() const override { return traits_.name; }

  [[nodiscard]] Encoded encode(const at::Tensor& weight, const Profile& profile) const override {
    constexpr int64_t kWeightsAtOnce = 16384;
    const at::Tensor values = weight.to(at::kCPU, profile.load_type.value).contiguous().view(-1);
    TORCH_INTERNAL_ASSERT(weight.size(1) % traits_.block_weights == 0);
    const auto bytes_of = [&](int64_t weights) { return weights / traits_.block_weights * traits_.block_bytes; };
    const at::Tensor codes = at::empty({weight.size(0), bytes_of(weight.size(1))}, at::kByte);
    auto* const bytes = codes.data_ptr<uint8_t>();
#pragma omp parallel for schedule(dynamic)
    for (int64_t first = 0; first < values.numel(); first += kWeightsAtOnce) {
      const at::Tensor some = values.slice(0, first, first + kWeightsAtOnce).to(at::kFloat);
      encode_blocks(type_, {some.const_data_ptr<float>(), static_cast<size_t>(some.numel())}, bytes + bytes_of(first));
    }
    return {codes, weight.new_empty({0})};
  }

  [[nodiscard]] at::Tensor decode(const Encoded& encoded, at::IntArrayRef shape, at::ScalarType type) const override {
    const std::string_view bytes(static_cast<const char*>(encoded.codes.const_data_ptr()), encoded.codes.nbytes());
    return ggml_decode(type_, bytes, shape).to(encoded.scales.device(), type);
  }

 private:
  GgmlType type_;
  GgmlTraits traits_;
};

// Q4_0, Q5_0 and Q8_0: even steps from zero to each block's first weight of greatest magnitude.
class EvenGgmlFormat final : public GgmlFormat<CelledFormat> {
 public:
  EvenGgmlFormat(GgmlType type, float steps) : GgmlFormat(type), steps_(steps), has_sign_(type != GgmlType::kQ80) {}

 private:
  static constexpr int64_t kBlock = 32;

  [[nodiscard]] int64_t group_size(const at::Tensor& /*weight*/) const override { return kBlock; }
  void to_cell_positions(std::span<float> values) const override { to_even_cell_positions(values, steps_); }

  [[nodiscard]] at::Tensor pivots(const at::Tensor& groups) const override {
    if (!has_sign_) return CelledFormat::pivots(groups);
    return groups.gather(1, groups.abs().argmax(1, true)).to(at::kFloat);
  }

  void mark_cell_starts(const at::Tensor& values, float pivot, std::span<uint8_t> starts) const override {
    const int64_t missing = next_multiple(values.numel(), kBlock - 1) - values.numel();
    const at::Tensor others = at::constant_pad_nd(values, {0, missing}).view({-1, kBlock - 1}).to(at::kFloat);
    // Builds that fuse a multiplication with an addition settle ties otherwise, so no cell reaches past a tie.
    constexpr double kNudge = 0x1p-15;
    for (const auto& [load_type, factor] :
         {std::pair{at::kHalf, 1.0}, {at::kFloat, 1 - kNudge}, {at::kFloat, 1 + kNudge}}) {
      const at::Tensor nudged = others.mul(factor).clamp_(-std::abs(pivot), std::abs(pivot));
      const at::Tensor blocks = at::cat({others.new_full({others.size(0), 1}, pivot), nudged}, 1).to(load_type);
      const std::vector<float> levels = to_vector<float>(codes_as_levels(blocks).slice(1, 1));
      for (size_t i = 1; i < starts.size(); ++i) starts[i] |= static_cast<uint8_t>(levels[i] != levels[i - 1]);
    }
    // A weight that became as large as the pivot could take its place.
    starts[1] = starts.back() = 1;
  }

  // Decoded with a scale of one, since a tiny block's own would make all codes look alike.
  [[nodiscard]] at::Tensor codes_as_levels(const at::Tensor& blocks) const {
    const Encoded encoded = encode_as_stored(blocks);
    encoded.codes.view(at::kHalf).select(1, 0).fill_(1);
    return decode(encoded, blocks.sizes(), at::kFloat);
  }

  float steps_;
  bool has_sign_;
};

}  // namespace

bool has_ggml() { return true; }

std::optional<GgmlTraits> ggml_traits(GgmlType type) {
  if (static_cast<uint32_t>(type) >= GGML_TYPE_COUNT) return std::nullopt;
  const ggml_type_traits& traits = *ggml_get_type_traits(static_cast<ggml_type>(type));
  if (traits.to_float == nullptr && type != GgmlType::kF32) return std::nullopt;
  std::string name = traits.type_name;
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return GgmlTraits{name, traits.blck_size, static_cast<int64_t>(traits.type_size)};
}

at::Tensor ggml_decode(GgmlType type, std::string_view bytes, at::IntArrayRef shape) {
  at::Tensor values = at::empty(shape, at::kFloat);
  const int64_t width = shape.back();
  const int64_t rows = values.numel() / width;
  const size_t row_bytes = bytes.size() / rows;
  auto* const decoded = values.data_ptr<float>();
  const ggml_to_float_t to_float = ggml_get_type_traits(static_cast<ggml_type>(type))->to_float;
#pragma omp parallel for if (rows > 16)
  for (int64_t row = 0; row < rows; ++row) {
    const char* const source = bytes.data() + (row * row_bytes);
    to_float != nullptr ? to_float(source, decoded + (row * width), width)
                        : static_cast<void>(std::memcpy(decoded + (row * width), source, row_bytes));
  }
  return values;
}

const Format* ggml_format(GgmlType type) {
  using enum GgmlType;
  static const auto formats = [] {
    std::map<GgmlType, std::unique_ptr<const Format>> all;
    for (const auto& [even, steps] : {std::pair{kQ40, 8.F}, {kQ50, 16.F}, {kQ80, 127.F}})
      all[even] = std::make_unique<EvenGgmlFormat>(even, steps);
    for (const GgmlType other : {kQ41, kQ51, kQ2K, kQ3K, kQ4K, kQ5K, kQ6K})
      all[other] = std::make_unique<GgmlFormat<Format>>(other);
    return all;
  }();
  for (const auto& [plain, scalar] : {std::pair{kF32, at::kFloat}, {kF16, at::kHalf}, {kBf16, at::kBFloat16}}) {
    if (type == plain) return &cast_format(scalar);
  }
  const auto found = formats.find(type);
  return found == formats.end() ? nullptr : found->second.get();
}

}  // namespace bistable
#else
namespace bistable {
namespace {

[[noreturn]] void fail_without_ggml() { fail("this build has no ggml, so it knows no GGUF types"); }

}  // namespace

bool has_ggml() { return false; }
std::optional<GgmlTraits> ggml_traits(GgmlType) { fail_without_ggml(); }
at::Tensor ggml_decode(GgmlType, std::string_view, at::IntArrayRef) { fail_without_ggml(); }
const Format* ggml_format(GgmlType) { fail_without_ggml(); }

}  // namespace bistable
#endif
