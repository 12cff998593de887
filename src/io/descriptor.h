#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace bistable {

namespace fs = std::filesystem;

// Fails with "cannot <action> <path>: <cause>", the cause taken from errno.
[[noreturn]] void fail_with_errno(std::string_view action, const fs::path& path);

// The same if `error` is set.
void fail_on(std::error_code error, std::string_view action, const fs::path& path);

enum class LockResult : uint8_t { kLocked, kBusy, kUnsupported };

// An open file or folder, closed on destruction.
class Descriptor {
 public:
  // `flags` are those of open(2). A new file gets the permissions that the umask leaves.
  Descriptor(const fs::path& path, int flags);
  // Takes over an open descriptor. Errors will speak of `name`.
  Descriptor(int number, fs::path name);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] struct stat status() const;
  // False once `path` has been removed, or names something else.
  [[nodiscard]] bool is_at(const fs::path& path) const;
  // An exclusive lock, which ends with this object or with the process, however that dies.
  [[nodiscard]] LockResult try_lock() const;

  void write(std::string_view bytes) const;
  void clear() const;
  void sync() const;

 private:
  int number_;
  fs::path name_;
};

}  // namespace bistable
