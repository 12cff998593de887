#include "model/proof.h"

#include <cstring>

#include "core/error.h"
#include "core/progress.h"

namespace bistable {
namespace {

bool same_bytes(const at::Tensor& left, const at::Tensor& right) {
  return left.nbytes() == right.nbytes() &&
         std::memcmp(left.const_data_ptr(), right.const_data_ptr(), left.nbytes()) == 0;
}

void compare_rounded(const at::Tensor& before, const at::Tensor& after, const Format& format, const std::string& name) {
  std::array<at::Tensor, 2> loaded{before, after};
  for (const Profile& profile : format.profiles()) {
    const at::ScalarType type = profile.load_type.value;
    // Loaded in FP32, BF16 weights keep their values.
    if (type == at::kFloat && before.scalar_type() == at::kBFloat16 && after.scalar_type() == at::kBFloat16) continue;
    if (loaded[0].scalar_type() != type || loaded[1].scalar_type() != type) loaded = {before.to(type), after.to(type)};
    const Encoded expected = format.encode(loaded[0], profile);
    const Encoded found = format.encode(loaded[1], profile);
    if (same_bytes(expected.codes, found.codes) && same_bytes(expected.scales, found.scales)) continue;
    fail("the proof failed: {} {} codes and {} scales of {} changed (loaded as {}, {} rule)",
         expected.codes.ne(found.codes).sum().item<int64_t>(), format.name(),
         expected.scales.ne(found.scales).sum().item<int64_t>(), name, profile.load_type.name, profile.rule.name);
  }
}

}  // namespace

Json prove_same_quantization(const Checkpoint& before, const Checkpoint& after,
                             std::span<const Scheme* const> schemes) {
  const std::vector<Part> parts = all_parts(before.architecture());
  int64_t quantized = 0;
  int64_t weights = 0;
  int64_t moved = 0;
  bool has_rules = false;
  Progress progress("proof", std::ssize(parts));
  for (int64_t done = 0; const Part& part : parts) {
    const at::Tensor old_values = before.tensor(part.name);
    const at::Tensor new_values = after.tensor(part.name);
    const auto changed = old_values.ne(new_values).count_nonzero().item<int64_t>();
    bool rounded = false;
    for (const Scheme* scheme : schemes) {
      const Format* format = scheme->format_for(part);
      rounded |= format != nullptr;
      has_rules |= format != nullptr && format->profiles().size() > kLoadTypes.size();
      if (changed == 0) continue;
      if (format == nullptr)
        fail("the proof failed: {} values of {} changed, and {} does not round it", changed, part.name, scheme->name);
      compare_rounded(old_values, new_values, *format, part.name);
    }
    quantized += rounded ? 1 : 0;
    weights += rounded ? old_values.numel() : 0;
    moved += changed;
    progress.set(++done);
  }

  Json proof;
  for (const Scheme* scheme : schemes) proof["schemes"].push_back(scheme->name);
  proof["rules"] = Json::array();
  for (const auto& rule : kRules) {
    if (has_rules) proof["rules"].push_back(rule.name);
  }
  for (const auto& load_type : kLoadTypes) proof["load_dtypes"].push_back(load_type.name);
  proof.update({{"quantized_tensors", quantized},
                {"unquantized_tensors", std::ssize(parts) - quantized},
                {"weights", weights},
                {"moved_weights", moved}});
  return proof;
}

}  // namespace bistable
