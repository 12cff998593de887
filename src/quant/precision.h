#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "quant/scheme.h"

namespace bistable {

// How a model is run: the type that weights and activations are cast to, and then any rounding.
struct Precision {
  std::string_view name;
  at::ScalarType type;
  const Scheme* scheme;
};

// In any letter case. An unknown name fails with the known ones.
const Precision& find_precision(std::string_view name);

std::vector<const Scheme*> find_schemes(const std::vector<std::string>& names);

}  // namespace bistable
