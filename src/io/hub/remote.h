#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/http.h"
#include "io/hub/names.h"
#include "io/hub/settings.h"

namespace bistable::hub {

// What the hub says about a file. The commit and the etag have been checked to be hashes.
struct RemoteFile {
  std::string name;
  std::string commit;
  std::string etag;
  int64_t size;
};

// No model of that name can be found, so the user may have meant a folder.
class UnknownModel : public Error {
 public:
  using Error::Error;
};

// One model or data set on the hub. Errors leave it to the caller to name it.
class RemoteRepository {
 public:
  RemoteRepository(const Settings& settings, std::string repository);

  // Describes config.json, which tells the commit that the revision stands for.
  RemoteFile resolve(const std::string& revision);
  RemoteFile resolve_file(const std::string& revision, const std::string& name);
  std::optional<RemoteFile> describe(const std::string& commit, const std::string& name);
  // The name of every file in the repository.
  std::vector<std::string> list(const std::string& revision);
  // Completes the file at `path`, and verifies its hash.
  void download(const RemoteFile& file, const fs::path& path);

 private:
  [[nodiscard]] std::string url(const std::string& revision, const std::string& name) const;
  Response head(const std::string& revision, const std::string& name);
  [[nodiscard]] RemoteFile read_description(const Response& response, const std::string& name) const;
  [[noreturn]] void fail_as_refused(const Response& response, const std::string& name) const;

  HttpClient http_;
  std::string endpoint_;
  std::string repository_;
  bool has_token_;
};

}  // namespace bistable::hub
