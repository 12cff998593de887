#include "audit/setting_match.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace bistable {
namespace {

// By config.json's names.
Json sizes_of(const Architecture& model) {
  return {{"num_hidden_layers", model.layers},
          {"hidden_size", model.hidden},
          {"intermediate_size", model.intermediate},
          {"vocab_size", model.vocabulary},
          {"num_attention_heads", model.heads.queries},
          {"num_key_value_heads", model.heads.keys},
          {"head_dim", model.heads.size},
          {"a bias on q_proj", model.qkv_bias},
          {"a bias on o_proj", model.attention_out_bias},
          {"mlp_bias", model.mlp_bias},
          {"a norm on each head", model.head_norms}};
}

// A GGUF file holds them in FP32.
Json constants_of(const Architecture& model) {
  const auto single = [](double value) { return fmt::format("{}", static_cast<float>(value)); };
  return {{"rope_theta", single(model.rope.theta)}, {"rms_norm_eps", single(model.norm_epsilon)}};
}

void match_settings(const Json& expected, const Json& found, Findings& findings) {
  for (const auto& [name, value] : expected.items()) {
    if (found[name] != value)
      findings.push_back(
          {Verdict::kSuspect, "altered-setting",
           fmt::format("{} is {} in place of {}.", name, text_or_json(found[name]), text_or_json(value))});
  }
}

}  // namespace

Findings match_sizes(const Architecture& model, const Architecture& copy) {
  Findings findings;
  match_settings(sizes_of(model), sizes_of(copy), findings);
  return findings;
}

Findings match_other_settings(const Architecture& model, const Architecture& copy) {
  Findings findings;
  match_settings(constants_of(model), constants_of(copy), findings);
  const auto is_close = [](float left, float right) { return std::abs(left - right) <= 1e-4 * left; };
  if (findings.empty() && !std::ranges::equal(model.rope_frequencies(), copy.rope_frequencies(), is_close))
    findings.push_back({Verdict::kSuspect, "altered-setting", "RoPE's frequencies are scaled in another way."});
  const auto window_of = [](const Architecture& one) {
    return std::ranges::count(one.windowed, true) > 0 ? one.window : 0;
  };
  if (window_of(copy) != window_of(model) || copy.windowed != model.windowed) {
    // llama.cpp's converter drops Mistral's window.
    findings.push_back({window_of(copy) == 0 ? Verdict::kPass : Verdict::kSuspect, "altered-setting",
                        fmt::format("sliding_window is {} in place of {}, or holds in other layers.", window_of(copy),
                                    window_of(model))});
  }
  if (copy.context != model.context) {
    findings.push_back({Verdict::kPass, "altered-setting",
                        fmt::format("max_position_embeddings is {} in place of {}.", copy.context, model.context)});
  }
  return findings;
}

}  // namespace bistable
