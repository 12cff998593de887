#if BISTABLE_HAS_CURL
#include "io/http.h"

#include <curl/curl.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <thread>

#include "core/environment.h"
#include "core/unicode.h"

namespace bistable {
namespace {

using std::chrono::milliseconds;

constexpr int kMaxRedirects = 10;
constexpr int kMaxAttempts = 5;
constexpr milliseconds kFirstPause{250};
constexpr size_t kMaxIgnoredBytes = size_t{1} << 20U;  // of an error page or a redirect
constexpr int64_t kMaxRetryAfterSeconds = 60;

std::string take_string(char* text) {
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text == nullptr ? "" : text;
}

Response read_response(CURL* handle) {
  Response response;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
  const char* redirect = nullptr;
  curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) response.redirect = redirect;
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(handle, CURLH_HEADER, -1, header)) != nullptr) {
    response.headers.emplace(fold_case(header->name), header->value);
  }
  return response;
}

// Passes the body of one response to a receiver. Exceptions cannot cross libcurl, so one waits here.
struct Body {
  CURL* handle;
  Receiver* receiver;
  bool started = false;
  size_t ignored = 0;
  bool wanted = false;
  std::exception_ptr error = nullptr;

  void start() {
    started = true;
    const Response response = read_response(handle);
    wanted = response.succeeded();
    if (response.status == 200) receiver->clear();  // the server sends the whole file, whatever was asked
    if (response.status == 206 &&
        !response.header("content-range").starts_with(fmt::format("bytes {}-", receiver->size()))) {
      receiver->clear();
      fail("the server sent another part of the file than was asked for; run the command again");
    }
  }

  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* self) noexcept {
    Body& body = *static_cast<Body*>(self);
    try {
      if (!body.started) body.start();
      if (body.wanted) body.receiver->append({bytes, count});
      if (!body.wanted) body.ignored += count;
      return body.ignored > kMaxIgnoredBytes ? CURL_WRITEFUNC_ERROR : count;
    } catch (...) {
      body.error = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }
};

bool is_certificate_failure(CURLcode code) {
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
}

bool is_failure_to_connect(CURLcode code) {
  return code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY || code == CURLE_COULDNT_CONNECT ||
         code == CURLE_OPERATION_TIMEDOUT;
}

milliseconds pause_after(int failures, const Response& response) {
  const std::chrono::seconds asked(
      std::clamp<int64_t>(std::strtoll(response.header("retry-after").c_str(), nullptr, 10), 0, kMaxRetryAfterSeconds));
  return std::max<milliseconds>(asked, kFirstPause * (1 << (failures - 1)));
}

}  // namespace

std::string percent_encode(std::string_view text) {
  return take_string(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {};
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    return take_string(text);
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return {};
  const std::string port = part(CURLUPART_PORT);
  return fmt::format("{}://{}{}{}", scheme, part(CURLUPART_HOST), port.empty() ? "" : ":", port);
}

// One request and what came of it.
struct HttpClient::Exchange {
  std::string origin;
  CURLcode code;
  Response response;

  [[nodiscard]] bool failed() const {
    return code != CURLE_OK || response.status == 408 || response.status == 429 || response.status >= 500;
  }

  // Names the origin only, since the rest of a URL may carry a signature.
  [[nodiscard]] std::string describe_failure() const {
    if (code == CURLE_OK) return fmt::format("{} answered with HTTP status {}", origin, response.status);
    return fmt::format("cannot reach {}: {}{}", origin, curl_easy_strerror(code),
                       is_certificate_failure(code) ? " (SSL_CERT_FILE names the certificates to trust)" : "");
  }
};

HttpClient::HttpClient(const HttpSettings& settings, bool has_answered)
    : settings_(settings),
      origin_(origin_of(settings.endpoint)),
      handle_(curl_easy_init(), curl_easy_cleanup),
      ever_answered_(has_answered) {
  if (!handle_) fail("libcurl cannot start");
}

// Each attempt starts from the first URL, because the signed ones that it leads to expire.
Response HttpClient::request(const std::string& url, Receiver* receiver,
                             const std::function<bool(const Response&)>& is_enough, const std::string* json) {
  int64_t furthest = receiver == nullptr ? 0 : receiver->size();
  for (int failures = 1;; ++failures) {
    Exchange exchange = send(url, receiver, json);
    for (int hops = 0; !exchange.failed() && !exchange.response.redirect.empty() && !is_enough(exchange.response);) {
      if (++hops > kMaxRedirects) fail("{} redirects more than {} times", origin_, kMaxRedirects);
      exchange = send(exchange.response.redirect, receiver);
    }
    if (!exchange.failed()) return exchange.response;

    if (json != nullptr) receiver->clear();
    if (receiver != nullptr && receiver->size() > furthest) {
      furthest = receiver->size();
      failures = 1;
    }
    // With no network at all, the user should hear so, or get the cached copy, at once.
    const bool hopeless =
        is_certificate_failure(exchange.code) || (!ever_answered_ && is_failure_to_connect(exchange.code));
    if (hopeless || failures == kMaxAttempts) throw Unreachable(exchange.describe_failure());
    spdlog::info("{}; trying again", exchange.describe_failure());
    std::this_thread::sleep_for(pause_after(failures, exchange.response));
  }
}

HttpClient::Exchange HttpClient::send(const std::string& url, Receiver* receiver, const std::string* json) {
  const std::string origin = origin_of(url);
  if (origin.empty()) fail("{} redirects to something that is not an HTTP URL", origin_);
  CURL* handle = handle_.get();
  curl_easy_reset(handle);  // keeps the connections
  const auto set = [&](CURLoption option, auto value) {
    const CURLcode code = curl_easy_setopt(handle, option, value);
    if (code != CURLE_OK) fail("libcurl refuses a setting for {}: {}", origin, curl_easy_strerror(code));
  };

  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Accept-Encoding: identity"), curl_slist_free_all);
  if (origin == origin_ && !settings_.token.empty()) {
    curl_slist_append(headers.get(), ("Authorization: Bearer " + settings_.token).c_str());
  }
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "bistable/" BISTABLE_VERSION);
  set(CURLOPT_NOSIGNAL, 1L);
  if (const auto bundle = variable({"SSL_CERT_FILE", "CURL_CA_BUNDLE"})) set(CURLOPT_CAINFO, bundle->c_str());
  if (receiver == nullptr || json != nullptr) set(CURLOPT_TIMEOUT, long{settings_.request_timeout.count()});
  if (json != nullptr) {
    curl_slist_append(headers.get(), "Content-Type: application/json");
    set(CURLOPT_POSTFIELDS, json->c_str());
  }

  Body body{handle, receiver};
  if (receiver == nullptr) {
    set(CURLOPT_NOBODY, 1L);
  } else {
    set(CURLOPT_WRITEFUNCTION, &Body::on_bytes);
    set(CURLOPT_WRITEDATA, &body);
    set(CURLOPT_BUFFERSIZE, 1L << 19U);
    set(CURLOPT_CONNECTTIMEOUT, long{settings_.download_timeout.count()});
    set(CURLOPT_LOW_SPEED_TIME, long{settings_.download_timeout.count()});
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    if (receiver->size() > 0) set(CURLOPT_RANGE, fmt::format("{}-", receiver->size()).c_str());
  }

  const CURLcode code = curl_easy_perform(handle);
  if (body.error) std::rethrow_exception(body.error);
  Exchange exchange{origin, code, read_response(handle)};
  ever_answered_ = ever_answered_ || exchange.response.status != 0;
  return exchange;
}

}  // namespace bistable
#endif
