// A build without libcurl reads local folders and the cache, and reaches no server.
#if !BISTABLE_HAS_CURL
#include "io/http.h"

namespace bistable {

std::string percent_encode(std::string_view text) { return std::string(text); }
std::string origin_of(const std::string& url) { return url; }

HttpClient::HttpClient(const HttpSettings& settings, bool has_answered)
    : settings_(settings), origin_(settings.endpoint), handle_(nullptr, nullptr), ever_answered_(has_answered) {}

Response HttpClient::request(const std::string&, Receiver*, const std::function<bool(const Response&)>&,
                             const std::string*) {
  throw Unreachable("this build was made without libcurl, so it reaches no server");
}

}  // namespace bistable
#endif
