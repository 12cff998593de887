#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/hash.h"
#include "io/staged_entry.h"

namespace bistable {

// A regular file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  // Gives back the memory behind a part of bytes(). It stays readable.
  void release(std::string_view part) const;
  // Goes through a part of bytes() with only one piece in memory.
  void skim(std::string_view part, const PieceSink& inspect) const;

 private:
  std::string_view bytes_;
};

inline constexpr size_t kMaxTextBytes = size_t{1} << 30U;

// The bytes of a file or a pipe. A pipe that nothing writes to is an error, and so is a device. `inspect` sees a
// file before it is read, so that a refusal takes no memory.
std::string read_file(const fs::path& path, size_t max_bytes = kMaxTextBytes, const PieceSink& inspect = {});

// A file that is written in pieces under a hidden name. It appears whole or not at all, and replaces one of that name.
class StagedFile {
 public:
  explicit StagedFile(const fs::path& destination);

  void write(std::string_view bytes) const { staging_.descriptor().write(bytes); }
  void commit();

 private:
  fs::path destination_;
  StagedEntry staging_;
};

// The same in one piece.
void write_file(const fs::path& path, std::string_view bytes);

// Creates `path` and its missing parents.
void make_folders(const fs::path& path);

// Whether `path` leads to anything, through links. Where fs::exists would throw, this fails with an Error.
bool is_present(const fs::path& path);

// Fails unless `path` is absent or an empty folder.
void require_vacant(const fs::path& path);

// A hidden name for work toward the folder `destination`, on its file system. It leaves the destination vacant.
fs::path workspace_of(const fs::path& destination);
// For a destination that is finished: its writer may have been killed just before it did this.
void remove_workspace(const fs::path& destination);

// A folder that is filled under a hidden name beside its destination, and appears there whole or not at all.
// An empty destination that cannot be replaced (the working folder, a mount point) gets the entries one by one.
class StagedFolder {
 public:
  // Creates missing parents, and clears away what a killed writer of the same destination left.
  explicit StagedFolder(const fs::path& destination);

  [[nodiscard]] const fs::path& path() const { return staging_.path(); }
  void commit();

 private:
  fs::path destination_;
  StagedEntry staging_;
};

}  // namespace bistable
