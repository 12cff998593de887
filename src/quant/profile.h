#pragma once

#include <c10/core/ScalarType.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace bistable {

// bitsandbytes' back ends disagree about weights that lie on a boundary. A GPU's reciprocal is approximate, so its
// rule comes with two more, which move the reciprocal by one unit in the last place.
enum class Rule : uint8_t { kCuda, kCudaLow, kCudaHigh, kCpu049, kCpu050 };

template <typename Value>
struct Named {
  Value value;
  std::string_view name;
};

inline constexpr std::array<Named<Rule>, 5> kRules{{{Rule::kCuda, "cuda"},
                                                    {Rule::kCudaLow, "cuda-1ulp"},
                                                    {Rule::kCudaHigh, "cuda+1ulp"},
                                                    {Rule::kCpu049, "cpu-0.49"},
                                                    {Rule::kCpu050, "cpu-0.50"}}};

inline constexpr std::array<Named<at::ScalarType>, 3> kLoadTypes{
    {{at::kFloat, "fp32"}, {at::kHalf, "fp16"}, {at::kBFloat16, "bf16"}}};

// What decides a weight's code, besides the format.
struct Profile {
  Named<at::ScalarType> load_type = kLoadTypes.back();
  Named<Rule> rule = kRules.front();
};

// The CUDA rule, on weights that are loaded in the type in which they are stored.
inline Profile loaded_as(at::ScalarType type) {
  return {*std::ranges::find(kLoadTypes, type, &Named<at::ScalarType>::value)};
}

// Every load type with each of these rules.
inline std::vector<Profile> profiles_with(std::initializer_list<Rule> rules) {
  std::vector<Profile> profiles;
  for (const auto& load_type : kLoadTypes) {
    for (const Rule rule : rules) profiles.push_back({load_type, kRules[static_cast<size_t>(rule)]});
  }
  return profiles;
}

}  // namespace bistable
