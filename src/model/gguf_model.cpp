#include "model/gguf_model.h"

#include <fmt/ranges.h>

#include <set>

#include "core/error.h"
#include "core/unicode.h"
#include "io/gguf.h"
#include "kernels/device.h"
#include "model/checkpoint.h"
#include "model/gguf_text.h"
#include "quant/ggml_types.h"

namespace bistable {
namespace {

constexpr const char* kRopeDivisors = "rope_freqs.weight";

std::string gguf_name(const std::string& name) {
  static constexpr auto kWords =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"model.embed_tokens", "token_embd"},
                                                                    {"model.norm", "output_norm"},
                                                                    {"lm_head", "output"},
                                                                    {"model.layers", "blk"},
                                                                    {"input_layernorm", "attn_norm"},
                                                                    {"post_attention_layernorm", "ffn_norm"},
                                                                    {"o_proj", "output"},
                                                                    {"self_attn.", "attn_"},
                                                                    {"mlp.", "ffn_"},
                                                                    {"_proj", ""}});
  std::string result = name;
  for (const auto& [ours, theirs] : kWords) {
    if (const size_t at = result.find(ours); at != std::string::npos) result.replace(at, ours.size(), theirs);
  }
  return result;
}

// config.json's names for the keys that follow the architecture's.
const std::map<std::string, std::string>& config_names() {
  static const std::map<std::string, std::string> names{{"block_count", "num_hidden_layers"},
                                                        {"context_length", "max_position_embeddings"},
                                                        {"embedding_length", "hidden_size"},
                                                        {"feed_forward_length", "intermediate_size"},
                                                        {"vocab_size", "vocab_size"},
                                                        {"attention.head_count", "num_attention_heads"},
                                                        {"attention.head_count_kv", "num_key_value_heads"},
                                                        {"attention.key_length", "head_dim"},
                                                        {"attention.layer_norm_rms_epsilon", "rms_norm_eps"},
                                                        {"rope.freq_base", "rope_theta"}};
  return names;
}

int64_t ggml_row_bytes(uint32_t type, int64_t length) {
  const std::optional<GgmlTraits> traits = ggml_traits(GgmlType{type});
  if (!traits) fail("{} is no type of weights that this build's ggml knows", type);
  if (length % traits->block_weights != 0)
    fail("a row of {} weights is no whole number of {} blocks", length, traits->name);
  return length / traits->block_weights * traits->block_bytes;
}

class GgufModel final : public QuantizedModel {
 public:
  explicit GgufModel(const fs::path& path) : QuantizedModel(path, at::kFloat), files_(path, ggml_row_bytes) {
    const nlohmann::json family = files_.metadata().value("general.architecture", nlohmann::json());
    if (family != "llama" && family != "qwen2" && family != "qwen3")
      fail("{}: the architecture {} is not supported; llama, qwen2 and qwen3 are", path,
           excerpt(dump_json(family, -1)));
    family_ = family;
    architecture_ = Architecture::from_config(config(), path.string());
    note_other_settings();
    check_tensors();
  }

  [[nodiscard]] const Architecture& architecture() const override { return architecture_; }
  [[nodiscard]] Companions companions() const override { return gguf_companions(path(), files_.metadata()); }
  [[nodiscard]] Json hashes() const override { return hashes_of_files({files_.paths().begin(), files_.paths().end()}); }

  [[nodiscard]] StoredType type_of(const std::string& name) const override {
    const GgmlType type{files_.tensors().at(gguf_name(name)).type};
    return {ggml_traits(type).value_or(GgmlTraits()).name, ggml_format(type)};
  }

  [[nodiscard]] at::Tensor rows(const std::string& name, int64_t first, int64_t count) const override {
    const bool is_paired =
        family_ == "llama" && (name.find(".q_proj.") != name.npos || name.find(".k_proj.") != name.npos);
    if (!is_paired) return decode(gguf_name(name), first, count);
    // llama.cpp puts side by side the two channels of a head that RoPE turns together.
    const at::Tensor stored = decode(gguf_name(name), 0, architecture_.heads.query_width());
    return stored.unflatten(0, {-1, architecture_.heads.size / 2, 2})
        .transpose(1, 2)
        .reshape(stored.sizes())
        .slice(0, first)
        .slice(0, 0, count);
  }

 private:
  [[nodiscard]] bool has(const std::string& tensor) const { return files_.tensors().contains(tensor); }

  [[nodiscard]] const GgufTensor& require(const std::string& name) const {
    if (!has(name)) fail("{}: the tensor {} is missing", path(), name);
    return files_.tensors().at(name);
  }

  [[nodiscard]] at::Tensor decode(const std::string& name, int64_t first, int64_t count) const {
    const GgufTensor& stored = require(name);
    std::vector<int64_t> shape = stored.shape;
    // A vector is a single row of blocks.
    if (shape.size() == 1) shape.insert(shape.begin(), 1);
    const size_t row_bytes = stored.bytes.size() / shape[0];
    shape[0] = std::min(count, shape[0] - first);
    const std::string_view bytes = stored.bytes.substr(first * row_bytes, shape[0] * row_bytes);
    const at::Tensor values = ggml_decode(GgmlType{stored.type}, bytes, shape);
    stored.mapping->release(bytes);
    require_finite(values, path(), name);
    return stored.shape.size() == 1 ? values[0] : values;
  }

  [[nodiscard]] Json config() const {
    Json config{{"model_type", family_},
                {"vocab_size", require("token_embd.weight").shape[0]},
                {"num_key_value_heads", nullptr},
                {"tie_word_embeddings", !has("output.weight")},
                {"attention_bias", has("blk.0.attn_output.bias")},
                {"mlp_bias", has("blk.0.ffn_down.bias")}};
    for (const auto& [key, name] : config_names()) {
      if (const auto found = files_.metadata().find(family_ + "." + key); found != files_.metadata().end())
        config[name] = *found;
    }
    return config;
  }

  void note_other_settings() {
    for (const auto& [key, value] : files_.metadata().items()) {
      if (!key.starts_with(family_ + ".")) continue;
      const std::string name = key.substr(family_.size() + 1);
      const bool says_nothing =
          ((name == "attention.value_length" || name == "rope.dimension_count") && value == architecture_.heads.size) ||
          (name == "rope.scaling.type" && value == "none") || (name == "attention.causal" && value == true);
      if (says_nothing || config_names().contains(name)) continue;
      note_extra(
          {fmt::format("the setting {} = {}", excerpt(key), excerpt(dump_json(value, -1))), name.starts_with("rope.")});
    }
  }

  void check_tensors() {
    std::set<std::string> expected;
    const auto expect = [&](const std::string& name, const std::vector<int64_t>& shape) {
      if (require(name).shape != shape)
        fail("{}: {} has the shape {}, but the file's settings call for {}", path(), name, require(name).shape, shape);
      expected.insert(name);
    };
    for (const Part& part : all_parts(architecture_)) expect(gguf_name(part.name), part.shape);
    if (family_ == "llama" && has(kRopeDivisors)) {
      expect(kRopeDivisors, {architecture_.heads.size / 2});
      architecture_.rope.divisors = to_vector<float>(decode(kRopeDivisors, 0, 1));
    }
    for (const auto& [name, tensor] : files_.tensors()) {
      if (!expected.contains(name)) note_extra({"the tensor " + excerpt(name), true});
    }
  }

  GgufFiles files_;
  std::string family_;
  Architecture architecture_;
};

}  // namespace

std::unique_ptr<QuantizedModel> open_gguf_model(const fs::path& path) { return std::make_unique<GgufModel>(path); }

}  // namespace bistable
