#include "io/http.h"

#include <algorithm>

namespace bistable {

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

void MemoryReceiver::append(std::string_view bytes) {
  constexpr size_t kMaxBytes = size_t{64} << 20U;
  if (text.size() + bytes.size() > kMaxBytes) fail("the server's answer is longer than {} bytes", kMaxBytes);
  text += bytes;
}

bool is_token(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return byte > ' ' && byte <= '~'; });
}

Response HttpClient::head(const std::string& url, const std::function<bool(const Response&)>& is_enough) {
  return request(url, nullptr, is_enough);
}

Response HttpClient::get(const std::string& url, Receiver& receiver) {
  return request(url, &receiver, [](const Response&) { return false; });
}

Response HttpClient::post(const std::string& url, const std::string& json, MemoryReceiver& receiver) {
  return request(url, &receiver, [](const Response&) { return true; }, &json);
}

}  // namespace bistable
