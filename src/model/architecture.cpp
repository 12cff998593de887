#include "model/architecture.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"
#include "core/unicode.h"
#include "io/weight_files.h"

namespace bistable {
namespace {

constexpr int64_t kMaxLayers = 1024;
constexpr int64_t kMaxSize = int64_t{1} << 24;
constexpr double kDefaultTheta = 10000;

// An object of config.json, in which null stands for an absent key.
class Fields {
 public:
  Fields(const Json& object, std::string source) : object_(object), source_(std::move(source)) {
    if (!object.is_object()) fail("{}: expected a JSON object", source_);
  }

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] bool has(const char* key) const { return object_.contains(key) && !object_[key].is_null(); }
  [[nodiscard]] Fields nested(const char* key) const { return {object_[key], fmt::format("{}: {}", source_, key)}; }

  int64_t size(const char* key, std::optional<int64_t> fallback = {}, int64_t most = kMaxSize) const {
    return get(key, fallback, fmt::format("a whole number from 1 to {}", most),
               [&](const Json& value) { return value.is_number_integer() && value >= 1 && value <= most; });
  }
  double positive(const char* key, std::optional<double> fallback = {}) const {
    return get(key, fallback, "a positive number", [](const Json& value) { return value.is_number() && value > 0; });
  }
  bool flag(const char* key) const { return get<bool>(key, false, "true or false", std::mem_fn(&Json::is_boolean)); }
  std::string text(const char* key, std::optional<std::string> fallback = {}) const {
    return get(key, std::move(fallback), "a string", std::mem_fn(&Json::is_string));
  }

 private:
  template <typename Value, typename Check>
  Value get(const char* key, std::optional<Value> fallback, std::string_view expected, Check is_valid) const {
    if (!has(key)) {
      if (!fallback) fail("{}: {} is missing", source_, key);
      return *std::move(fallback);
    }
    if (!is_valid(object_[key]))
      fail("{}: {} must be {}, not {}", source_, key, expected, excerpt(dump_json(object_[key], -1)));
    return object_[key].get<Value>();
  }

  const Json& object_;
  std::string source_;
};

void require_whole_heads(const Fields& fields) {
  if (fields.positive("partial_rotary_factor", 1) != 1)
    fail("{}: partial_rotary_factor is not supported", fields.source());
}

Rope read_rope_object(const Fields& fields, double theta) {
  require_whole_heads(fields);
  const std::string kind = fields.text("rope_type", fields.text("type", "default"));
  Rope rope{fields.positive("rope_theta", theta), std::nullopt};
  if (kind == "default") return rope;
  if (kind != "llama3") fail("{}: RoPE of kind '{}' is not supported; default and llama3 are", fields.source(), kind);
  rope.scaling = {fields.positive("factor"), fields.positive("low_freq_factor"), fields.positive("high_freq_factor"),
                  fields.positive("original_max_position_embeddings")};
  return rope;
}

// transformers 4 reads rope_theta and rope_scaling, and transformers 5 prefers rope_parameters.
struct RopeSpellings {
  Rope older, newer;

  explicit RopeSpellings(const Fields& config) {
    require_whole_heads(config);
    const double theta = config.positive("rope_theta", kDefaultTheta);
    older = config.has("rope_scaling") ? read_rope_object(config.nested("rope_scaling"), theta) : Rope{theta, {}};
    newer = config.has("rope_parameters") ? read_rope_object(config.nested("rope_parameters"), theta) : older;
    if (!config.has("rope_theta") && !config.has("rope_scaling")) older = newer;
  }
};

Rope read_rope(const Fields& config) {
  const RopeSpellings rope(config);
  if (rope.older != rope.newer) {
    fail("{}: rope_parameters disagrees with rope_theta and rope_scaling, so loaders would compute different models",
         config.source());
  }
  return rope.newer;
}

void refuse_unsupported(const Fields& config) {
  const std::string& source = config.source();
  if (config.has("quantization_config"))
    fail("{}: this model is already quantized; use its full-precision original", source);
  if (const std::string type = config.text("model_type"); type != "llama") {
    fail("{}: the architecture '{}' is not supported; llama is", source, type);
  }
  if (const std::string activation = config.text("hidden_act", "silu"); activation != "silu") {
    fail("{}: the activation '{}' is not supported; silu is", source, activation);
  }
  for (const char* key : {"attention_bias", "mlp_bias", "rope_interleaved"}) {
    if (config.flag(key)) fail("{}: {} is not supported", source, key);
  }
  if (config.text("transformers_weights", kWeightsName) != kWeightsName)
    fail("{}: transformers_weights is not supported", source);
}

}  // namespace

bool rope_spellings_disagree(const Json& config) {
  try {
    const RopeSpellings rope(Fields(config, kConfigName));
    return rope.older != rope.newer;
  } catch (const Error&) {
    return false;  // from_config says what is wrong
  }
}

Architecture Architecture::from_config(const Json& config, std::string_view source) {
  const Fields fields(config, std::string(source));
  refuse_unsupported(fields);
  Architecture model;
  model.layers = fields.size("num_hidden_layers", {}, kMaxLayers);
  model.hidden = fields.size("hidden_size");
  model.intermediate = fields.size("intermediate_size");
  model.vocabulary = fields.size("vocab_size");
  model.context = fields.size("max_position_embeddings", 2048);
  model.heads.queries = fields.size("num_attention_heads");
  model.heads.keys = fields.size("num_key_value_heads", model.heads.queries);
  model.heads.size = fields.size("head_dim", model.hidden / model.heads.queries);
  model.norm_epsilon = static_cast<float>(fields.positive("rms_norm_eps", 1e-6));
  model.tied_head = fields.flag("tie_word_embeddings");
  model.rope = read_rope(fields);
  if (model.heads.queries % model.heads.keys != 0) {
    fail("{}: num_attention_heads is not a multiple of num_key_value_heads", source);
  }
  if (model.heads.size == 0 || model.heads.size % 2 != 0)
    fail("{}: a head's size must be even, not {}", source, model.heads.size);
  return model;
}

std::vector<float> Architecture::rope_frequencies() const {
  std::vector<float> frequencies;
  for (int64_t i = 0; i < heads.size; i += 2) {
    double frequency =
        1 / std::pow(static_cast<float>(rope.theta), static_cast<float>(i) / static_cast<float>(heads.size));
    if (const auto& scaling = rope.scaling) {
      const double turns = scaling->original_context * frequency / (2 * std::numbers::pi);
      const double kept = std::clamp(
          (turns - scaling->low_frequency_factor) / (scaling->high_frequency_factor - scaling->low_frequency_factor),
          0., 1.);
      frequency *= kept + ((1 - kept) / scaling->factor);
    }
    frequencies.push_back(static_cast<float>(frequency));
  }
  return frequencies;
}

}  // namespace bistable
