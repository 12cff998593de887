#include "core/hash.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <memory>
#include <vector>

#include "core/error.h"

namespace bistable {
namespace {

std::string hex_digest(const EVP_MD* algorithm, const std::function<void(const PieceSink&)>& feed) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::vector<unsigned char> digest(EVP_MD_get_size(algorithm));
  bool ok = context && EVP_DigestInit_ex(context.get(), algorithm, nullptr) == 1;
  feed([&](std::string_view piece) { ok = ok && EVP_DigestUpdate(context.get(), piece.data(), piece.size()) == 1; });
  ok = ok && EVP_DigestFinal_ex(context.get(), digest.data(), nullptr) == 1;
  if (!ok) fail("OpenSSL cannot compute {}", EVP_MD_get0_name(algorithm));
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

std::string sha256_of_pieces(const std::function<void(const PieceSink&)>& feed) {
  return hex_digest(EVP_sha256(), feed);
}

std::string sha256(std::string_view bytes) {
  return sha256_of_pieces([&](const PieceSink& add) { add(bytes); });
}

std::string git_blob_sha1(std::string_view bytes) {
  return hex_digest(EVP_sha1(), [&](const PieceSink& add) {
    add(fmt::format("blob {}{}", bytes.size(), '\0'));
    add(bytes);
  });
}

}  // namespace bistable
