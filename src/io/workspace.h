#pragma once

#include <memory>

#include "io/files.h"

namespace bistable {

// A hidden folder that outlives its process, for what a later one needs to finish `destination`. Each `key` has a
// folder of its own there, so other work is neither used nor lost.
class Workspace {
 public:
  // Fails if another process is working on the same destination.
  Workspace(const fs::path& destination, const std::string& key);
  // Leaves nothing behind unless there is a saved state.
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] fs::path state_file() const { return path_ / "state.safetensors"; }

 private:
  fs::path root_, path_;
  std::unique_ptr<Descriptor> lock_;
};

}  // namespace bistable
