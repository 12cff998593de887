#include "io/workspace.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "core/error.h"

namespace bistable {

Workspace::Workspace(const fs::path& destination, const std::string& key)
    : root_(workspace_of(destination)), path_(root_ / key) {
  const bool was_there = is_present(root_);
  make_folders(root_);
  lock_ = std::make_unique<Descriptor>(root_, O_RDONLY);
  if (lock_->try_lock() == LockResult::kBusy) fail("another process is working on {}", destination);
  if (was_there && !is_present(path_))
    spdlog::warn("{} holds unfinished work with other settings or inputs, so this starts afresh", root_);
  make_folders(path_);
}

Workspace::~Workspace() {
  std::error_code ignored;
  if (!fs::exists(state_file(), ignored)) fs::remove_all(path_, ignored);
  fs::remove(root_, ignored);
}

}  // namespace bistable
