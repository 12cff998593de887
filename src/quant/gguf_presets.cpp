#include "quant/gguf_presets.h"

#include "quant/ggml_types.h"

namespace bistable {
namespace {

using enum GgmlType;

struct Preset {
  const char* name;
  GgmlType base;
  // For the projections. It is given the base, and returns that or a better type.
  GgmlType (*promote)(const Part& part, GgmlType base);
};

GgmlType never(const Part& /*part*/, GgmlType base) { return base; }

GgmlType as_medium(const Part& part, GgmlType base) {
  const int64_t eighth = part.layers / 8;
  const bool is_chosen = part.layer < eighth || part.layer >= 7 * part.layers / 8 || (part.layer - eighth) % 3 == 2;
  return is_chosen && (part.use == Use::kValues || part.use == Use::kDown) ? kQ6K : base;
}

GgmlType as_small_four_bit(const Part& part, GgmlType base) {
  return (part.use == Use::kValues && part.layer < 4) || (part.use == Use::kDown && part.layer < part.layers / 8)
             ? kQ5K
             : base;
}

GgmlType as_medium_three_bit(const Part& part, GgmlType base) {
  if ((part.use == Use::kValues && part.layer < 2) || (part.use == Use::kDown && part.layer < part.layers / 16))
    return kQ5K;
  return part.use == Use::kOtherProjection ? base : kQ4K;
}

GgmlType as_two_bit(const Part& part, GgmlType base) {
  if (part.use == Use::kValues && part.query_group >= 4) return kQ4K;
  return part.use == Use::kOtherProjection ? base : kQ3K;
}

constexpr auto kPresets = std::to_array<Preset>({{"Q8_0", kQ80, never},
                                                 {"Q6_K", kQ6K, never},
                                                 {"Q5_K_M", kQ5K, as_medium},
                                                 {"Q5_K_S", kQ5K, never},
                                                 {"Q5_0", kQ50, never},
                                                 {"Q4_K_M", kQ4K, as_medium},
                                                 {"Q4_K_S", kQ4K, as_small_four_bit},
                                                 {"Q4_0", kQ40, never},
                                                 {"Q3_K_M", kQ3K, as_medium_three_bit},
                                                 {"Q2_K", kQ2K, as_two_bit}});

GgmlType wanted_type(const Preset& preset, const Part& part) {
  if (part.use == Use::kHead) return preset.base == kQ80 ? kQ80 : kQ6K;
  if (part.use == Use::kEmbedding) return preset.base;
  const GgmlType type = preset.promote(part, preset.base);
  // llama.cpp takes 80 layers with grouped queries for a 70B model, whose values are small enough to spare bits for.
  const bool is_70b = part.layers == 80 && part.query_group > 1;
  return is_70b && part.use == Use::kValues && (type == kQ3K || type == kQ4K) ? kQ5K : type;
}

GgmlType fitting(GgmlType type, int64_t row_size) {
  if (row_size % 32 != 0) return kF16;
  if (row_size % 256 == 0) return type;
  for (const auto& [wide, narrow] : {std::pair{kQ2K, kQ40}, {kQ3K, kQ40}, {kQ4K, kQ50}, {kQ5K, kQ51}, {kQ6K, kQ80}}) {
    if (type == wide) return narrow;
  }
  return type;
}

}  // namespace

std::vector<Scheme> gguf_presets() {
  std::vector<Scheme> schemes;
  schemes.reserve(kPresets.size());
  for (const Preset& preset : kPresets) {
    schemes.push_back({preset.name, [&preset](const Part& part) {
                         return part.use == Use::kVector
                                    ? nullptr
                                    : ggml_format(fitting(wanted_type(preset, part), part.row_size()));
                       }});
  }
  return schemes;
}

}  // namespace bistable
