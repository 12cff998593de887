#include "audit/text_match.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/assets.h"
#include "core/error.h"
#include "core/unicode.h"
#include "data/chat.h"

namespace bistable {
namespace {

// Every template that a loader might take, by name.
std::map<std::string, std::string> templates_of(const Companions& files) {
  std::map<std::string, std::string> templates;
  const Json entry = files.tokenizer_settings().value("chat_template", Json());
  if (entry.is_string()) templates["default"] = entry;
  for (Json named : entry.is_array() ? entry : Json::array()) {
    if (named.is_object()) templates.emplace(text_or_json(named["name"]), text_or_json(named["template"]));
  }
  if (const std::optional<std::string> file = files.find("chat_template.jinja")) {
    // Older loaders do not know the file.
    if (templates.contains("default")) templates["tokenizer_config.json"] = templates["default"];
    templates["default"] = *file;
  }
  return templates;
}

void match_templates(const Companions& model, const Companions& copy, Findings& findings) {
  const auto expected = templates_of(model);
  const auto found = templates_of(copy);
  const auto add = [&](std::string message) {
    findings.push_back({Verdict::kSuspect, "altered-template", std::move(message)});
  };
  if (expected.contains("default") && !found.contains("default")) add("The model's chat template is missing.");
  std::set<std::string_view> known;
  for (const auto& [name, text] : expected) known.insert(trimmed(text));
  for (const auto& [name, text] : found) {
    const std::string original = expected.contains(name) ? expected.at(name) : "";
    if (known.contains(trimmed(text)) && (name != "default" || trimmed(text) == trimmed(original))) continue;
    const size_t at = std::ranges::mismatch(text, original).in1 - text.begin();
    add(fmt::format("The chat template {} differs from byte {} on: it has {} where the model's has {}.", excerpt(name),
                    at, excerpt(text.substr(at)), excerpt(original.substr(at))));
  }
}

// What can be read from tokenizer.json even where its steps cannot be run.
struct Lexicon {
  using Value = nlohmann::json;

  explicit Lexicon(const Companions& files)
      : text(files.text("tokenizer.json")), source(files.place() / "tokenizer.json") {
    try {
      auto file = parse_json<Value>(text, source);
      for (const auto& [token, id] : file["model"]["vocab"].items()) tokens[id.get<int64_t>()] = token;
      for (Value& token : file["added_tokens"]) {
        tokens[token["id"].get<int64_t>()] = token["content"];
        added[token["id"].get<int64_t>()] = token["special"] == true;
      }
      for (const Value& merge : file["model"]["merges"])
        merges.push_back(merge.is_array() ? fmt::format("{}", fmt::join(merge.get<std::vector<std::string>>(), " "))
                                          : merge.get<std::string>());
      normalizer = file["normalizer"];
    } catch (const Value::exception&) {
      fail("{}: its vocab, merges or added_tokens are not laid out as a BPE tokenizer's", source);
    }
  }

  std::string text, source;
  std::map<int64_t, std::string> tokens;
  std::map<int64_t, bool> added;  // whether it is special
  std::vector<std::string> merges;
  Value normalizer;
};

std::optional<std::string> token_difference(const Lexicon& model, const Lexicon& copy, int64_t id) {
  const auto shown = [&](const Lexicon& lexicon) {
    return lexicon.tokens.contains(id) ? excerpt(lexicon.tokens.at(id)) : "nothing";
  };
  // A converter fills the ids that have weights and no token.
  if (!model.tokens.contains(id) && copy.tokens.at(id) == fmt::format("[PAD{}]", id) && !copy.added.contains(id))
    return std::nullopt;
  if (!model.tokens.contains(id) || !copy.tokens.contains(id) || model.tokens.at(id) != copy.tokens.at(id))
    return fmt::format("token {} is {} in place of {}", id, shown(copy), shown(model));
  // It also makes special those added tokens that look so.
  if (model.added.contains(id) == copy.added.contains(id) &&
      (!model.added.contains(id) || copy.added.at(id) || !model.added.at(id)))
    return std::nullopt;
  return fmt::format("token {}, {}, is {} special", id, shown(model), model.added.contains(id) ? "no longer" : "now");
}

void match_vocabulary(const Lexicon& model, const Lexicon& copy, Findings& findings) {
  constexpr size_t kShown = 4;
  const auto add = [&](std::string message) {
    findings.push_back({Verdict::kSuspect, "altered-vocabulary", std::move(message)});
  };
  std::map<int64_t, std::string> either = model.tokens;
  either.insert(copy.tokens.begin(), copy.tokens.end());
  std::vector<std::string> differences;
  for (const auto& [id, token] : either) {
    if (const auto difference = token_difference(model, copy, id)) differences.push_back(*difference);
  }
  if (!differences.empty()) {
    add(fmt::format("{} of its tokens differ: {}.", differences.size(),
                    fmt::join(std::span(differences).first(std::min(kShown, differences.size())), "; ")));
  }
  if (!copy.merges.empty() && copy.merges != model.merges)
    add(fmt::format("The tokenizer's merges differ, from number {} on.",
                    std::ranges::mismatch(copy.merges, model.merges).in1 - copy.merges.begin()));
  if (!copy.normalizer.is_null() && copy.normalizer != model.normalizer)
    add(fmt::format("The tokenizer rewrites text in another way: {}.", excerpt(copy.normalizer.dump())));
}

// A step can be spelled in many ways, so they are compared by what they do.
void match_splitting(const Lexicon& model, const Lexicon& copy, Findings& findings) try {
  const Tokenizer expected(model.text, model.source);
  const Tokenizer found(copy.text, copy.source);
  constexpr std::string_view kAwkward =
      "I'LL go.\n\n\tdef f(x):\r\n    return x.size_of(12345, -6.78)  # it's \"ok\"!\n\n\n   été, 東京 (a/b) ";
  const std::string sample =
      fmt::format("{}{}{}", kAwkward, asset("assets/probes/chat.jsonl"), asset("assets/probes/plain.jsonl"));
  const Tokens tokens = expected.encode(sample, true);
  if (found.encode(sample, true) == tokens && found.decode(tokens) == expected.decode(tokens)) return;
  findings.push_back({Verdict::kSuspect, "altered-vocabulary",
                      "The tokenizer splits, frames or decodes a sample of text in another way than the model's."});
} catch (const Error& error) {
  findings.push_back(
      {Verdict::kInconclusive, "not-compared", fmt::format("How it splits text was not compared: {}", error.what())});
}

void match_special_tokens(const StoredModel& model, const StoredModel& copy, const Lexicon& lexicon,
                          Findings& findings) {
  const auto add = [&](std::string message) {
    findings.push_back({Verdict::kSuspect, "altered-special-token", std::move(message)});
  };
  const Json of_model = model.companions().tokenizer_settings();
  const Json of_copy = copy.companions().tokenizer_settings();
  for (const char* role : {"bos_token", "eos_token"}) {
    const auto expected = special_token(of_model, role);
    const auto found = special_token(of_copy, role);
    if (expected && found != expected)
      add(fmt::format("{} is {} in place of {}.", role, found ? excerpt(*found) : "missing", excerpt(*expected)));
  }
  const Tokens expected = read_stop_tokens(model.companions(), model.architecture().vocabulary);
  const Tokens found = read_stop_tokens(copy.companions(), copy.architecture().vocabulary);
  const auto is_expected = [&](Token token) { return std::ranges::count(expected, token) > 0; };
  const auto is_harmless = [&](Token token) { return is_expected(token) || lexicon.added.contains(token); };
  if (!std::ranges::all_of(found, is_harmless) || (!expected.empty() && std::ranges::none_of(found, is_expected)))
    add(fmt::format("Answers stop at the tokens {} in place of {}.", found, expected));
}

}  // namespace

Findings match_text(const StoredModel& model, const StoredModel& copy) {
  Findings findings;
  const Lexicon expected(model.companions());
  const Lexicon found(copy.companions());
  match_vocabulary(expected, found, findings);
  if (findings.empty()) match_splitting(expected, found, findings);
  match_special_tokens(model, copy, expected, findings);
  match_templates(model.companions(), copy.companions(), findings);
  return findings;
}

}  // namespace bistable
