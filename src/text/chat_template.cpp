#include "text/chat_template.h"

#include "core/error.h"
#include "core/unicode.h"
#include "text/jinja/builtins.h"
#include "text/jinja/parser.h"
#include "text/jinja/renderer.h"

namespace bistable {
namespace {

using jinja::Value;

const Json& member_or_null(const Json& object, std::string_view key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

// The key holds one template, or a list of named ones.
std::string default_template(const Json& entry, std::string_view source) {
  if (entry.is_string()) return entry.get<std::string>();
  if (entry.is_array()) {
    for (const Json& named : entry) {
      const Json& code = member_or_null(named, "template");
      if (member_or_null(named, "name") == "default" && code.is_string()) return code.get<std::string>();
    }
  }
  fail("{}: expected a template, or a list with one named \"default\"", source);
}

jinja::Members constants_of(const Json& tokenizer_config) {
  jinja::Members constants{{"tools", Value::none()},
                           {"documents", Value::none()},
                           {"date_string", jinja::call_function("strftime_now", {{Value::string("%d %b %Y")}, {}})}};
  for (const char* key : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}) {
    if (const auto token = special_token(tokenizer_config, key)) constants.emplace_back(key, Value::string(*token));
  }
  return constants;
}

Value to_value(std::span<const Message> messages, std::string_view source) try {
  jinja::Values turns;
  for (const auto& [role, content] : messages) {
    if (!is_utf8(role) || !is_utf8(content)) fail("message {} is not UTF-8", turns.size() + 1);
    turns.push_back(Value::mapping({{"role", Value::string(role)}, {"content", Value::string(content)}}));
  }
  return Value::sequence(std::move(turns));
} catch (const Error& error) {
  fail("{}: cannot render the chat: {}", source, error.what());
}

}  // namespace

struct ChatTemplate::Compiled {
  std::string source;
  jinja::Block body;
  jinja::Members constants;
};

std::optional<ChatTemplate> ChatTemplate::load(const Json& tokenizer_config,
                                               const std::optional<std::string>& jinja_file, std::string_view folder) {
  const Json& entry = member_or_null(tokenizer_config, "chat_template");
  if (!jinja_file && entry.is_null()) return std::nullopt;
  const std::string source =
      fmt::format("{}/{}", folder, jinja_file ? "chat_template.jinja" : "tokenizer_config.json: chat_template");
  ChatTemplate loaded;
  loaded.compiled_ = std::make_shared<const Compiled>(
      Compiled{source, jinja::parse(jinja_file ? *jinja_file : default_template(entry, source), source),
               constants_of(tokenizer_config)});
  return loaded;
}

std::string ChatTemplate::render(std::span<const Message> messages, bool add_generation_prompt) const {
  jinja::Members variables = compiled_->constants;
  variables.emplace_back("messages", to_value(messages, compiled_->source));
  variables.emplace_back("add_generation_prompt", Value::boolean(add_generation_prompt));
  return jinja::render(compiled_->body, variables, compiled_->source);
}

std::optional<std::string> special_token(const Json& tokenizer_config, std::string_view key) {
  const Json& entry = member_or_null(tokenizer_config, key);
  const Json& content = entry.is_object() ? member_or_null(entry, "content") : entry;
  return content.is_string() ? std::optional(content.get<std::string>()) : std::nullopt;
}

}  // namespace bistable
