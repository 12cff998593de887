// Answers one JSON request on stdin with one JSON document on stdout:
//   {"tokenizer": PATH, "texts": [TEXT], "ids": [[ID]]}
//   {"config": TOKENIZER_CONFIG, "templates": [JINJA or null], "chats": [[MESSAGE]]}
#include <chrono>
#include <fstream>
#include <iostream>
#include <sstream>

#include "core/error.h"
#include "core/json.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace bistable {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

std::string read_all(const std::istream& stream) { return (std::ostringstream() << stream.rdbuf()).str(); }

Json tokenize(const Json& request) {
  const auto path = request.at("tokenizer").get<std::string>();
  const auto texts = request.at("texts").get<std::vector<std::string>>();
  Json answer;

  auto start = Clock::now();
  const Tokenizer tokenizer(read_all(std::ifstream(path)), path);
  answer["load_seconds"] = seconds_since(start);

  std::vector<Tokens> encoded;
  encoded.reserve(texts.size());
  start = Clock::now();
  for (const std::string& text : texts) encoded.push_back(tokenizer.encode(text, true));
  answer["encode_seconds"] = seconds_since(start);

  answer["size"] = tokenizer.size();
  answer["encoded"] = encoded;
  answer["decoded"] = Json::array();
  for (const Tokens& ids : request.at("ids").get<std::vector<Tokens>>()) {
    answer["decoded"].push_back(Json::array({tokenizer.decode(ids, true), tokenizer.decode(ids, false)}));
  }
  return answer;
}

// Each chat without and with the generation prompt, or the first error.
Json render_chats(const Json& config, const Json& jinja, const Json& chats) try {
  const auto file = jinja.is_null() ? std::nullopt : std::optional(jinja.get<std::string>());
  const auto chat_template = ChatTemplate::load(config, file, "model");
  if (!chat_template) fail("model: no chat template");
  Json rendered = Json::array();
  for (const Json& chat : chats) {
    std::vector<Message> messages;
    for (const Json& message : chat) messages.push_back({message.at("role"), message.at("content")});
    for (const bool prompt : {false, true}) rendered.push_back(chat_template->render(messages, prompt));
  }
  return rendered;
} catch (const Error& error) {
  return {{"error", error.what()}};
}

Json render(const Json& request) {
  Json answers = Json::array();
  for (const Json& jinja : request.at("templates")) {
    answers.push_back(render_chats(request.at("config"), jinja, request.at("chats")));
  }
  return answers;
}

}  // namespace
}  // namespace bistable

int main() try {
  using namespace bistable;
  const Json request = parse_json(read_all(std::cin), "stdin");
  std::cout << dump_json(request.contains("tokenizer") ? tokenize(request) : render(request), -1);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
