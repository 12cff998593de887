#include "core/hash.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <initializer_list>
#include <memory>
#include <vector>

#include "core/error.h"

namespace bistable {
namespace {

std::string hex_digest(const EVP_MD* algorithm, std::initializer_list<std::string_view> parts,
                       const std::function<void(std::string_view)>& on_read = {}) {
  constexpr size_t kPieceBytes = size_t{32} << 20U;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::vector<unsigned char> digest(EVP_MD_get_size(algorithm));
  bool ok = context && EVP_DigestInit_ex(context.get(), algorithm, nullptr) == 1;
  for (const auto part : parts) {
    for (size_t start = 0; ok && start < part.size(); start += kPieceBytes) {
      const std::string_view piece = part.substr(start, kPieceBytes);
      ok = EVP_DigestUpdate(context.get(), piece.data(), piece.size()) == 1;
      if (on_read) on_read(piece);
    }
  }
  ok = ok && EVP_DigestFinal_ex(context.get(), digest.data(), nullptr) == 1;
  if (!ok) fail("OpenSSL cannot compute {}", EVP_MD_get0_name(algorithm));
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

std::string sha256(std::string_view bytes, const std::function<void(std::string_view)>& on_read) {
  return hex_digest(EVP_sha256(), {bytes}, on_read);
}

std::string git_blob_sha1(std::string_view bytes) {
  return hex_digest(EVP_sha1(), {fmt::format("blob {}{}", bytes.size(), '\0'), bytes});
}

}  // namespace bistable
