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

void compare_rounded(const at::Tensor& before, const at::Tensor& after, const Scheme& scheme, const std::string& name) {
  for (const auto& load_type : kLoadTypes) {
    const at::Tensor loaded_before = before.to(load_type.value);
    const at::Tensor loaded_after = after.to(load_type.value);
    for (const auto& rule : kRules) {
      const Encoded expected = scheme.encode(loaded_before, {load_type, rule});
      const Encoded found = scheme.encode(loaded_after, {load_type, rule});
      if (same_bytes(expected.codes, found.codes) && same_bytes(expected.scales, found.scales)) continue;
      fail("the proof failed: {} {} codes and {} scales of {} changed (loaded as {}, {} rule)",
           expected.codes.ne(found.codes).sum().item<int64_t>(), scheme.name(),
           expected.scales.ne(found.scales).sum().item<int64_t>(), name, load_type.name, rule.name);
    }
  }
}

}  // namespace

Json prove_same_quantization(const Checkpoint& before, const Checkpoint& after,
                             std::span<const Scheme* const> schemes) {
  const std::vector<Part> parts = all_parts(before.architecture());
  int64_t quantized = 0;
  int64_t weights = 0;
  int64_t moved = 0;
  Progress progress("proof", std::ssize(parts));
  for (int64_t done = 0; const Part& part : parts) {
    const at::Tensor old_values = before.tensor(part.name);
    const at::Tensor new_values = after.tensor(part.name);
    const auto changed = old_values.ne(new_values).count_nonzero().item<int64_t>();
    bool rounded = false;
    for (const Scheme* scheme : schemes) {
      if (scheme->rounds(part.name)) {
        rounded = true;
        compare_rounded(old_values, new_values, *scheme, part.name);
      } else if (changed > 0) {
        fail("the proof failed: {} values of {} changed, and {} does not round it", changed, part.name, scheme->name());
      }
    }
    quantized += rounded ? 1 : 0;
    weights += rounded ? old_values.numel() : 0;
    moved += changed;
    progress.set(++done);
  }

  Json proof;
  for (const Scheme* scheme : schemes) proof["schemes"].push_back(scheme->name());
  for (const auto& rule : kRules) proof["rules"].push_back(rule.name);
  for (const auto& load_type : kLoadTypes) proof["load_dtypes"].push_back(load_type.name);
  proof.update({{"quantized_tensors", quantized},
                {"unquantized_tensors", std::ssize(parts) - quantized},
                {"weights", weights},
                {"moved_weights", moved}});
  return proof;
}

}  // namespace bistable
