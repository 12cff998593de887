#include "model/proof.h"

#include <atomic>
#include <cstring>

#include "core/error.h"
#include "core/progress.h"

namespace bistable {
namespace {

int64_t differences(const at::Tensor& left, const at::Tensor& right) {
  if (left.numel() == 0 || std::memcmp(left.const_data_ptr(), right.const_data_ptr(), left.nbytes()) == 0) return 0;
  // By their bytes, since zeros of two signs are equal as numbers.
  const auto bytes = [](const at::Tensor& values) { return values.reshape({-1, 1}).view(at::kByte); };
  return bytes(left).ne(bytes(right)).any(1).sum().item<int64_t>();
}

void compare_rounded(const at::Tensor& before, const at::Tensor& after, const Format& format, const std::string& name) {
  std::vector<Profile> profiles = format.profiles();
  // Loaded in FP32, BF16 weights keep their values.
  if (before.scalar_type() == at::kBFloat16 && after.scalar_type() == at::kBFloat16)
    std::erase_if(profiles, [](const Profile& profile) { return profile.load_type.value == at::kFloat; });
  struct Changes {
    std::atomic<int64_t> codes, scales;
  };
  std::vector<Changes> changes(profiles.size());
  format.in_slices(before, [&](const Format::Slice& slice) {
    std::array<at::Tensor, 2> loaded{slice(before), slice(after)};
    for (size_t i = 0; i < profiles.size(); ++i) {
      const at::ScalarType type = profiles[i].load_type.value;
      if (loaded[0].scalar_type() != type || loaded[1].scalar_type() != type)
        loaded = {cast_to(type, slice(before)), cast_to(type, slice(after))};
      const Encoded expected = format.encode(loaded[0], profiles[i]);
      const Encoded found = format.encode(loaded[1], profiles[i]);
      changes[i].codes += differences(expected.codes, found.codes);
      changes[i].scales += differences(expected.scales, found.scales);
    }
  });
  for (size_t i = 0; i < profiles.size(); ++i) {
    if (changes[i].codes == 0 && changes[i].scales == 0) continue;
    fail("the proof failed: {} {} codes and {} scales of {} changed (loaded as {}, {} rule)", changes[i].codes.load(),
         format.name(), changes[i].scales.load(), name, profiles[i].load_type.name, profiles[i].rule.name);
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
