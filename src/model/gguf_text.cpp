#include "model/gguf_text.h"

#include <algorithm>

#include "core/error.h"

namespace bistable {
namespace {

class GgufText {
 public:
  using Value = nlohmann::json;

  GgufText(fs::path path, const Value& metadata) : path_(std::move(path)), metadata_(&metadata) {}

  [[nodiscard]] Value tokenizer() const {
    constexpr int kUnknown = 2, kControl = 3, kUserDefined = 4;
    const Value& types = key("token_type");
    Value vocabulary = Value::object();
    Value added = Value::array();
    for (size_t id = 0; const Value& token : tokens()) {
      const Value type = types.is_array() && id < types.size() ? types[id] : Value();
      if (!vocabulary.emplace(token, id).second) fail("{}: token {} repeats an earlier one", path_, id);
      if (type == kUnknown || type == kControl || type == kUserDefined)
        added.push_back({{"id", id}, {"content", token}, {"special", type != kUserDefined}});
      ++id;
    }
    Value file{{"added_tokens", std::move(added)},
               {"pre_tokenizer", splitter()},
               {"post_processor", frame()},
               {"decoder", {{"type", "ByteLevel"}}}};
    file["model"] = {{"vocab", std::move(vocabulary)}, {"merges", key("merges")}, {"ignore_merges", is_llama_3()}};
    return file;
  }

  [[nodiscard]] Value settings() const {
    Value file = Value::object();
    for (const std::string role : {"bos", "eos"}) {
      if (const Value id = id_of(role); !id.is_null()) file[role + "_token"] = tokens()[id.get<size_t>()];
    }
    const std::string prefix = "tokenizer.chat_template";
    for (const auto& [name, text] : metadata_->items()) {
      if (name != prefix && !name.starts_with(prefix + ".")) continue;
      file["chat_template"].push_back(
          {{"name", name == prefix ? "default" : name.substr(prefix.size() + 1)}, {"template", text}});
    }
    return file;
  }

  // llama.cpp also stops at some tokens that it knows by their text.
  [[nodiscard]] Value generation() const {
    Value stops = Value::array();
    for (const char* role : {"eos", "eot", "eom"}) {
      if (const Value id = id_of(role); !id.is_null()) stops.push_back(id);
    }
    for (const char* text : {"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>"}) {
      const auto& all = tokens().get_ref<const Value::array_t&>();
      if (const auto found = std::ranges::find(all, Value(text)); found != all.end())
        stops.push_back(found - all.begin());
    }
    return {{"eos_token_id", stops}};
  }

 private:
  [[nodiscard]] const Value& key(const std::string& name) const {
    static const Value null;
    const auto found = metadata_->find("tokenizer.ggml." + name);
    return found == metadata_->end() ? null : *found;
  }

  [[nodiscard]] const Value& tokens() const {
    const Value& list = key("tokens");
    if (!list.is_array() || list.empty() || !list[0].is_string())
      fail("{}: tokenizer.ggml.tokens must be a list of strings", path_);
    return list;
  }

  [[nodiscard]] Value id_of(const std::string& role) const {
    const Value& id = key(role + "_token_id");
    if (!id.is_null() && (!id.is_number_unsigned() || id >= tokens().size()))
      fail("{}: tokenizer.ggml.{}_token_id is not the number of a token", path_, role);
    return id;
  }

  [[nodiscard]] bool is_llama_3() const {
    return key("pre") == "llama-bpe" || key("pre") == "llama3" || key("pre") == "llama-v3";
  }

  [[nodiscard]] Value splitter() const {
    const auto spelled = [](const Value& value) { return value.is_string() ? value.get<std::string>() : "unknown"; };
    if (key("model") != "gpt2") return {{"type", fmt::format("llama.cpp's {} tokenizer", spelled(key("model")))}};
    const bool has_own_pattern = is_llama_3() || key("pre") == "qwen2";
    Value steps = Value::array();
    if (has_own_pattern) {
      const std::string pattern = fmt::format(
          R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
          is_llama_3() ? "{1,3}" : "");
      steps.push_back({{"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", "Isolated"}});
    } else if (key("pre") == "smollm") {
      steps.push_back({{"type", "Digits"}, {"individual_digits", true}});
    } else if (key("pre") != "gpt-2") {
      return {{"type", fmt::format("llama.cpp's {} pre-tokenizer", spelled(key("pre")))}};
    }
    steps.push_back({{"type", "ByteLevel"}, {"add_prefix_space", false}, {"use_regex", !has_own_pattern}});
    return {{"type", "Sequence"}, {"pretokenizers", steps}};
  }

  [[nodiscard]] Value frame() const {
    Value step{{"type", "TemplateProcessing"}, {"single", Value::array()}, {"special_tokens", Value::object()}};
    const auto add_if = [&](const std::string& role, bool usually) {
      const Value& flag = key(fmt::format("add_{}_token", role));
      if (flag.is_null() ? !usually : flag != true) return;
      step["single"].push_back({{"SpecialToken", {{"id", role}}}});
      step["special_tokens"][role]["ids"].push_back(id_of(role));
    };
    add_if("bos", is_llama_3());
    step["single"].push_back({{"Sequence", {{"id", "A"}}}});
    add_if("eos", false);
    return step;
  }

  fs::path path_;
  const Value* metadata_;
};

}  // namespace

Companions gguf_companions(const fs::path& path, const nlohmann::json& metadata) {
  return {path, [text = GgufText(path, metadata)](const std::string& name) -> std::optional<std::string> {
            const auto spell = [](const nlohmann::json& file) {
              return file.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
            };
            if (name == "tokenizer.json") return spell(text.tokenizer());
            if (name == "tokenizer_config.json") return spell(text.settings());
            if (name == "generation_config.json") return spell(text.generation());
            return std::nullopt;
          }};
}

}  // namespace bistable
