#include "quant/precision.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/error.h"
#include "core/unicode.h"
#include "quant/bitsandbytes.h"

namespace bistable {

const Precision& find_precision(std::string_view name) {
  const auto rounded = [](const Scheme& scheme) { return Precision{scheme.name(), at::kBFloat16, &scheme}; };
  static const std::vector<Precision> precisions{
      {"fp32", at::kFloat, nullptr},
      {"bf16", at::kBFloat16, nullptr},
      rounded(int8_scheme()),
      rounded(four_bit_scheme(FourBitType::kFp4, false)),
      rounded(four_bit_scheme(FourBitType::kNf4, false)),
      rounded(four_bit_scheme(FourBitType::kFp4, true)),
      rounded(four_bit_scheme(FourBitType::kNf4, true)),
  };
  const auto found = std::ranges::find(precisions, fold_case(name), &Precision::name);
  if (found == precisions.end()) {
    fail("unknown precision '{}': use one of {}", name,
         fmt::join(precisions | std::views::transform(&Precision::name), ", "));
  }
  return *found;
}

std::vector<const Scheme*> find_schemes(const std::vector<std::string>& names) {
  std::vector<const Scheme*> schemes;
  for (const std::string& name : names) {
    const Scheme* scheme = find_precision(name).scheme;
    if (scheme == nullptr) fail("{} is not a quantization scheme: use int8, fp4 or nf4", name);
    schemes.push_back(scheme);
  }
  return schemes;
}

}  // namespace bistable
