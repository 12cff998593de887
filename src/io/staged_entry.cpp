#include "io/staged_entry.h"

#include <fcntl.h>

#include <random>

#include "core/error.h"
#include "core/unicode.h"

namespace bistable {
namespace {

constexpr size_t kSuffixDigits = 8;

std::string staging_prefix(const fs::path& destination) {
  constexpr size_t kMaxStemBytes = 200;  // leaves room within the 255 bytes of a file name
  return fmt::format(".{}.partial-", to_valid_utf8(destination.filename().string().substr(0, kMaxStemBytes)));
}

// Does what it can: leavings that stay are no obstacle.
void clear_abandoned(const fs::path& folder, const fs::path& destination) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (!is_staged_for(entry.path(), destination)) continue;
    const int number = open(entry.path().c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (number < 0) continue;
    const Descriptor candidate(number, entry.path());
    if (candidate.try_lock() == LockResult::kLocked) fs::remove_all(entry.path(), ignored);
  }
}

}  // namespace

bool is_staged_for(const fs::path& entry, const fs::path& destination) {
  const std::string name = entry.filename();
  const std::string prefix = staging_prefix(destination);
  return name.starts_with(prefix) && name.size() == prefix.size() + kSuffixDigits &&
         name.find_first_not_of("0123456789abcdef", prefix.size()) == std::string::npos;
}

StagedEntry::StagedEntry(Kind kind, const fs::path& folder, const fs::path& destination) {
  clear_abandoned(folder, destination);
  const bool is_folder = kind == Kind::kFolder;
  // Until it is locked the entry looks abandoned, so another writer may remove it. Then we make a new one.
  while (true) {
    path_ = folder / fmt::format("{}{:0{}x}", staging_prefix(destination), std::random_device()(), kSuffixDigits);
    if (is_folder && mkdir(path_.c_str(), 0777) != 0) fail_with_errno("create", destination);
    const int number = open(path_.c_str(), O_CLOEXEC | (is_folder ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL), 0666);
    if (number < 0 && is_folder && errno == ENOENT) continue;
    if (number < 0) fail_with_errno("write", destination);
    descriptor_ = std::make_unique<Descriptor>(number, destination);
    if (descriptor_->try_lock() != LockResult::kBusy && descriptor_->is_at(path_)) return;
  }
}

StagedEntry::~StagedEntry() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void rename_durably(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) fail_with_errno("write", to);
  Descriptor(fs::absolute(to).parent_path(), O_RDONLY).sync();
}

}  // namespace bistable
