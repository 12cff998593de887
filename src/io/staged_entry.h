#pragma once

#include <memory>

#include "io/descriptor.h"

namespace bistable {

// A new file or folder under a hidden name, removed on destruction unless it has been moved. It stays locked
// meanwhile, which lets the next writer of the same destination tell a dead writer's leavings from work in progress.
class StagedEntry {
 public:
  enum class Kind : uint8_t { kFile, kFolder };

  // Makes the entry inside `folder`, after clearing away the abandoned ones for `destination`.
  StagedEntry(Kind kind, const fs::path& folder, const fs::path& destination);
  ~StagedEntry();
  StagedEntry(const StagedEntry&) = delete;
  StagedEntry& operator=(const StagedEntry&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] const Descriptor& descriptor() const { return *descriptor_; }

 private:
  fs::path path_;
  std::unique_ptr<Descriptor> descriptor_;
};

bool is_staged_for(const fs::path& entry, const fs::path& destination);

// A rename that survives a power cut. It replaces a file or an empty folder.
void rename_durably(const fs::path& from, const fs::path& to);

}  // namespace bistable
