#pragma once

#include <functional>
#include <map>

#include "core/random.h"
#include "model/checkpoint.h"
#include "support/temp_folder.h"
#include "support/tensors.h"

namespace bistable {

// A random checkpoint, in sizes that no vector width divides. `edit` may change it before it is written.
class TinyModel {
 public:
  using Tensors = std::map<std::string, at::Tensor>;
  static constexpr int64_t kVocabulary = 2100;  // more than one tile of the head

  explicit TinyModel(const std::function<void(Json& config, Tensors& tensors)>& edit = {},
                     const Json& changes = Json::object()) {
    Json config{{"model_type", "llama"},     {"num_hidden_layers", 2},      {"hidden_size", 72},
                {"intermediate_size", 100},  {"num_attention_heads", 6},    {"num_key_value_heads", 2},
                {"vocab_size", kVocabulary}, {"tie_word_embeddings", true}, {"max_position_embeddings", 4096}};
    config.update(changes);
    Tensors tensors;
    for (const Part& part : all_parts(Architecture::from_config(config, "tiny"))) {
      const at::Tensor values = noise(part.shape, tensors.size()).mul(0.2);
      tensors[part.name] = values.add(part.shape.size() == 1 ? 1 : 0).to(at::kBFloat16);
    }
    if (edit) edit(config, tensors);

    std::map<std::string, TensorInfo> infos;
    for (const auto& [name, tensor] : tensors)
      infos[name] = {tensor.scalar_type() == at::kFloat ? "F32" : "BF16", tensor.sizes().vec()};
    write_file(path() / "config.json", dump_json(config));
    write_weight_files(path(), infos, {}, [&](const std::string& name) {
      return std::string_view(static_cast<const char*>(tensors[name].const_data_ptr()), tensors[name].nbytes());
    });
  }

  [[nodiscard]] const fs::path& path() const { return folder_.path(); }

  static std::vector<int32_t> random_tokens(Random& random, size_t count) {
    std::vector<int32_t> tokens(count);
    for (int32_t& token : tokens) token = static_cast<int32_t>(random.below(kVocabulary));
    return tokens;
  }

 private:
  TempFolder folder_;
};

}  // namespace bistable
