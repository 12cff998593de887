#include "model/architecture.h"

#include <fmt/ranges.h>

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
constexpr std::array<std::string_view, 4> kFamilies{"llama", "mistral", "qwen2", "qwen3"};

// An object of config.json, in which null stands for an absent key.
class Fields {
 public:
  Fields(const Json& object, std::string source) : object_(object), source_(std::move(source)) {
    if (!object.is_object()) fail("{}: expected a JSON object", source_);
  }

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] bool has(const char* key) const { return object_.contains(key) && !object_[key].is_null(); }
  [[nodiscard]] bool is_null(const char* key) const { return object_.contains(key) && object_[key].is_null(); }
  [[nodiscard]] Fields nested(const char* key) const { return {object_[key], fmt::format("{}: {}", source_, key)}; }

  int64_t count(const char* key, int64_t fallback) const {
    return get<int64_t>(key, fallback, "a whole number", std::mem_fn(&Json::is_number_integer));
  }
  std::vector<std::string> texts(const char* key) const {
    return get<std::vector<std::string>>(key, {}, "a list of strings", [](const Json& value) {
      return value.is_array() && std::ranges::all_of(value, &Json::is_string);
    });
  }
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
  if (const std::string type = config.text("model_type"); std::ranges::count(kFamilies, type) == 0) {
    fail("{}: the architecture {} is not supported; {} are", source, excerpt(type), fmt::join(kFamilies, ", "));
  }
  if (const std::string activation = config.text("hidden_act", "silu"); activation != "silu") {
    fail("{}: the activation '{}' is not supported; silu is", source, activation);
  }
  if (config.flag("rope_interleaved")) fail("{}: rope_interleaved is not supported", source);
  if (config.text("transformers_weights", kWeightsName) != kWeightsName)
    fail("{}: transformers_weights is not supported", source);
}

// Where a key is absent, each family has defaults of its own.
Heads read_heads(const Fields& config, const std::string& family, int64_t hidden) {
  const int64_t queries = config.size("num_attention_heads");
  const bool as_many_keys = family == "llama" || config.is_null("num_key_value_heads");
  const int64_t usual_keys = family == "mistral" ? 8 : 32;
  const Heads heads{queries, config.size("num_key_value_heads", as_many_keys ? queries : usual_keys),
                    config.size("head_dim", family == "qwen3" ? 128 : hidden / queries)};
  if (heads.queries % heads.keys != 0)
    fail("{}: num_attention_heads is not a multiple of num_key_value_heads", config.source());
  if (heads.size == 0 || heads.size % 2 != 0)
    fail("{}: a head's size must be even, not {}", config.source(), heads.size);
  return heads;
}

void read_window(const Fields& config, const std::string& family, Architecture& model) {
  const bool is_qwen = family.starts_with("qwen");
  const bool slides = is_qwen ? config.flag("use_sliding_window") : family == "mistral";
  if (slides && !config.is_null("sliding_window")) model.window = config.size("sliding_window", 4096);
  const int64_t first = is_qwen ? config.count("max_window_layers", 28) : 0;
  for (int64_t layer = 0; layer < model.layers; ++layer) model.windowed.push_back(model.window > 0 && layer >= first);
  if (!config.has("layer_types") || family == "llama") return;

  const std::vector<std::string> kinds = config.texts("layer_types");
  if (std::ssize(kinds) != model.layers) fail("{}: layer_types must name each of the layers", config.source());
  for (size_t layer = 0; const std::string& kind : kinds) {
    if (kind != "full_attention" && (kind != "sliding_attention" || model.window == 0))
      fail("{}: layer_types holds {}, which is not supported with these settings", config.source(), excerpt(kind));
    model.windowed[layer++] = kind == "sliding_attention";
  }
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
  const std::string family = fields.text("model_type");
  const int64_t usual_context = family == "mistral" ? 131072 : 32768;
  model.context = fields.size("max_position_embeddings", family == "llama" ? 2048 : usual_context);
  model.heads = read_heads(fields, family, model.hidden);
  model.norm_epsilon = static_cast<float>(fields.positive("rms_norm_eps", 1e-6));
  model.tied_head = fields.flag("tie_word_embeddings");
  model.rope = read_rope(fields);
  model.attention_out_bias = (family == "llama" || family == "qwen3") && fields.flag("attention_bias");
  model.qkv_bias = family == "qwen2" || model.attention_out_bias;
  model.mlp_bias = family == "llama" && fields.flag("mlp_bias");
  model.head_norms = family == "qwen3";
  read_window(fields, family, model);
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
    if (!rope.divisors.empty()) frequency /= rope.divisors[i / 2];
    frequencies.push_back(static_cast<float>(frequency));
  }
  return frequencies;
}

}  // namespace bistable
