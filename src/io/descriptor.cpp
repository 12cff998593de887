#include "io/descriptor.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "core/error.h"

namespace bistable {
namespace {

[[noreturn]] void fail_with(std::error_code error, std::string_view action, const fs::path& path) {
  fail("cannot {} {}: {}", action, path, error == std::errc::no_space_on_device ? "the disk is full" : error.message());
}

}  // namespace

void fail_with_errno(std::string_view action, const fs::path& path) {
  fail_with({errno, std::generic_category()}, action, path);
}

void fail_on(std::error_code error, std::string_view action, const fs::path& path) {
  if (error) fail_with(error, action, path);
}

Descriptor::Descriptor(const fs::path& path, int flags) : name_(path) {
  number_ = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (number_ < 0) fail_with_errno((flags & O_CREAT) != 0 ? "write" : "open", path);
}

Descriptor::Descriptor(int number, fs::path name) : number_(number), name_(std::move(name)) {}

Descriptor::~Descriptor() { close(number_); }

struct stat Descriptor::status() const {
  struct stat result{};
  if (fstat(number_, &result) != 0) fail_with_errno("inspect", name_);
  return result;
}

bool Descriptor::is_at(const fs::path& path) const {
  const struct stat own = status();
  struct stat named{};
  return stat(path.c_str(), &named) == 0 && named.st_dev == own.st_dev && named.st_ino == own.st_ino;
}

LockResult Descriptor::try_lock() const {
  if (flock(number_, LOCK_EX | LOCK_NB) == 0) return LockResult::kLocked;
  return errno == EWOULDBLOCK ? LockResult::kBusy : LockResult::kUnsupported;
}

void Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto written = TEMP_FAILURE_RETRY(::write(number_, bytes.data(), bytes.size()));
    if (written < 0) fail_with_errno("write", name_);
    bytes.remove_prefix(written);
  }
}

void Descriptor::clear() const {
  if (ftruncate(number_, 0) != 0) fail_with_errno("write", name_);
}

void Descriptor::sync() const {
  // Some file systems have no way to sync a folder, and say EINVAL.
  if (fsync(number_) != 0 && errno != EINVAL) fail_with_errno("write", name_);
}

}  // namespace bistable
