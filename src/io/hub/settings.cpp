#include "io/hub/settings.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <initializer_list>
#include <optional>

#include "core/environment.h"
#include "core/error.h"
#include "core/unicode.h"

namespace bistable::hub {
namespace {

using Names = std::initializer_list<const char*>;

bool flag(Names names) {
  const std::string value = fold_case(variable(names).value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::chrono::seconds timeout(const char* name) {
  constexpr double kLongest = 3600;  // libcurl refuses what overflows its counters
  const std::string text = variable({name}).value_or("10");
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(seconds > 0)) fail("{} must be a positive number of seconds, not {}", name, excerpt(text));
  return std::chrono::seconds(std::lround(std::ceil(std::min(seconds, kLongest))));
}

fs::path expand_home(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  const auto home = variable({"HOME"});
  if (!home) fail("cannot find {}, since HOME is not set; set HF_HOME to a folder for downloads", path);
  return *home + path.substr(1);
}

std::string read_token(const std::string& home) {
  if (flag({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return {};
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}).value_or("");
  if (token.empty()) {
    const std::string path = variable({"HF_TOKEN_PATH"}).value_or(home + "/token");
    if (path.starts_with('~') && !variable({"HOME"})) return {};
    std::error_code ignored;
    if (fs::is_regular_file(expand_home(path), ignored)) token = read_file(expand_home(path));
  }
  token = std::string(trimmed(token));
  if (!is_token(token)) {
    fail("the Hugging Face token holds a space or an unprintable character; check HF_TOKEN or the token file");
  }
  return token;
}

}  // namespace

Settings read_settings() {
  const std::string home =
      variable({"HF_HOME"}).value_or(variable({"XDG_CACHE_HOME"}).value_or("~/.cache") + "/huggingface");
  std::string endpoint = variable({"HF_ENDPOINT"}).value_or("https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  if (origin_of(endpoint).empty()) fail("HF_ENDPOINT must be a URL that starts with https:// or http://");
  return {{endpoint, read_token(home), timeout("HF_HUB_ETAG_TIMEOUT"), timeout("HF_HUB_DOWNLOAD_TIMEOUT")},
          expand_home(variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}).value_or(home + "/hub")),
          flag({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})};
}

}  // namespace bistable::hub
