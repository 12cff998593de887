#include "io/hub/remote.h"

#include <fcntl.h>

#include <charconv>

#include "core/hash.h"
#include "core/json.h"
#include "core/progress.h"
#include "core/unicode.h"
#include "io/weight_files.h"

namespace bistable::hub {
namespace {

// A download's file, which outlives an interrupted process so that the next one can carry on.
class PartialFile : public Receiver {
 public:
  PartialFile(const RemoteFile& remote, const fs::path& path)
      : remote_(remote),
        file_(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW),
        size_(file_.status().st_size),
        progress_("Downloading " + remote.name, remote.size) {}

  [[nodiscard]] int64_t size() const override { return size_; }

  void append(std::string_view bytes) override {
    if (std::ssize(bytes) > remote_.size - size_) {
      clear();
      fail("{} is longer than the {} bytes that the hub announced", remote_.name, remote_.size);
    }
    file_.write(bytes);
    size_ += std::ssize(bytes);
    progress_.set(size_, fmt::format("{} of {} MB", size_ / 1'000'000, remote_.size / 1'000'000));
  }

  void clear() override {
    file_.clear();
    size_ = 0;
  }

  void sync() const { file_.sync(); }

 private:
  const RemoteFile& remote_;
  Descriptor file_;
  int64_t size_;
  Progress progress_;
};

std::string hash_like(const std::string& etag, const fs::path& path) {
  const MappedFile file(path);
  return is_sha256(etag) ? sha256(file.bytes()) : git_blob_sha1(file.bytes());
}

std::string read_etag(const Response& response) {
  std::string etag = response.header("x-linked-etag");
  if (etag.empty()) etag = response.header("etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

std::optional<int64_t> read_size(const Response& response) {
  std::string text = response.header("x-linked-size");
  if (text.empty() && response.redirect.empty()) text = response.header("content-length");
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  return error == std::errc() && *end == '\0' && size >= 0 ? std::optional(size) : std::nullopt;
}

bool describes_file(const Response& response) { return response.succeeded() || !response.redirect.empty(); }

}  // namespace

RemoteRepository::RemoteRepository(const Settings& settings, std::string repository)
    : http_(settings),
      endpoint_(settings.endpoint),
      repository_(std::move(repository)),
      has_token_(!settings.token.empty()) {}

RemoteFile RemoteRepository::resolve(const std::string& revision) {
  const Response response = head(revision, kConfigName);
  if (describes_file(response)) return read_description(response, kConfigName);
  const std::string code = response.header("x-error-code");
  if (code == "EntryNotFound") fail("the repository has no {}, so it is not a transformers model", kConfigName);
  if (code == "RevisionNotFound") fail("the repository has no revision {}", excerpt(revision));
  // The hub answers 401 for a name that it does not know, and mirrors answer 403 or 404 without a code.
  if (code != "GatedRepo" && (response.status == 401 || response.status == 403 || response.status == 404)) {
    throw UnknownModel(
        fmt::format("{} has no such model{} (HTTP status {}). Check the spelling; a private model needs {}",
                    http_.origin(), revision == "main" ? "" : " or revision", response.status,
                    has_token_ ? "a valid token that can read it" : "a token in HF_TOKEN"));
  }
  fail_as_refused(response, kConfigName);
}

RemoteFile RemoteRepository::resolve_file(const std::string& revision, const std::string& name) {
  const Response response = head(revision, name);
  if (!describes_file(response)) fail_as_refused(response, name);
  return read_description(response, name);
}

std::optional<RemoteFile> RemoteRepository::describe(const std::string& commit, const std::string& name) {
  const Response response = head(commit, name);
  const std::string code = response.header("x-error-code");
  if (response.status == 404 && (code.empty() || code == "EntryNotFound")) return std::nullopt;
  if (!describes_file(response)) fail_as_refused(response, name);
  RemoteFile file = read_description(response, name);
  if (file.commit != commit)
    fail("{} offers {} from commit {}, not from {}", http_.origin(), name, file.commit, commit);
  return file;
}

std::vector<std::string> RemoteRepository::list(const std::string& revision) {
  constexpr const char* kWhat = "the list of files";
  MemoryReceiver listing;
  const Response response = http_.get(
      fmt::format("{}/api/{}/revision/{}", endpoint_, with_kind(repository_), percent_encode(revision)), listing);
  if (!response.succeeded()) fail_as_refused(response, kWhat);
  const auto model = parse_json<nlohmann::json>(listing.text, kWhat);
  if (!model.contains("siblings") || !model["siblings"].is_array()) fail("{} has no siblings", kWhat);
  std::vector<std::string> names;
  for (const auto& file : model["siblings"]) {
    if (!file.contains("rfilename") || !file["rfilename"].is_string()) fail("{} has an entry with no name", kWhat);
    names.push_back(file["rfilename"]);
  }
  return names;
}

void RemoteRepository::download(const RemoteFile& file, const fs::path& path) {
  PartialFile partial(file, path);
  const auto complete_and_hash = [&] {
    if (partial.size() < file.size) {
      const Response response = http_.get(url(file.commit, file.name), partial);
      if (!response.succeeded()) fail_as_refused(response, file.name);
    }
    return hash_like(file.etag, path);
  };
  const bool resumed = partial.size() > 0;
  std::string hash = complete_and_hash();
  if (hash != file.etag && resumed) {  // the fault may lie in what an earlier run left
    partial.clear();
    hash = complete_and_hash();
  }
  if (hash != file.etag) {
    fs::remove(path);
    fail("{} arrived damaged and was discarded: its hash is {}, and the hub announced {}", file.name, hash, file.etag);
  }
  partial.sync();
}

std::string RemoteRepository::url(const std::string& revision, const std::string& name) const {
  std::string result = fmt::format("{}/{}/resolve/{}", endpoint_, repository_, percent_encode(revision));
  for (const fs::path& part : fs::path(name)) result += "/" + percent_encode(part.string());
  return result;
}

// The hub describes a large file in the redirect to its storage, whose own headers mean something else.
Response RemoteRepository::head(const std::string& revision, const std::string& name) {
  return http_.head(url(revision, name), [&](const Response& response) {
    return response.headers.contains("x-repo-commit") &&
           (response.headers.contains("x-linked-size") || origin_of(response.redirect) != http_.origin());
  });
}

RemoteFile RemoteRepository::read_description(const Response& response, const std::string& name) const {
  const std::string commit = response.header("x-repo-commit");
  const std::string etag = read_etag(response);
  const auto size = read_size(response);
  const auto source = fmt::format("the answer of {} about {}", http_.origin(), name);
  if (!is_sha1(commit)) fail("{} has {} in place of a commit; is HF_ENDPOINT a hub?", source, excerpt(commit));
  if (!is_sha1(etag) && !is_sha256(etag)) fail("{} has {} in place of a hash", source, excerpt(etag));
  if (!size) fail("{} has no valid size", source);
  return {name, commit, etag, *size};
}

void RemoteRepository::fail_as_refused(const Response& response, const std::string& name) const {
  if (response.header("x-error-code") == "GatedRepo") {
    fail("it is gated: accept its terms at {}/{} and {}", http_.origin(), repository_,
         has_token_ ? "check that your token belongs to that account" : "put that account's token in HF_TOKEN");
  }
  fail("{} refused {} with HTTP status {}", http_.origin(), name, response.status);
}

}  // namespace bistable::hub
