#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace bistable {

namespace fs = std::filesystem;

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

 private:
  std::string_view bytes_;
};

inline constexpr size_t kMaxTextBytes = size_t{1} << 30U;

// The bytes of a file or a pipe.
std::string read_file(const fs::path& path, size_t max_bytes = kMaxTextBytes);

// The file appears whole or not at all, and replaces one of that name.
void write_file(const fs::path& path, std::string_view bytes);

// Fails unless `path` is absent or an empty folder.
void require_vacant(const fs::path& path);

// A folder that is filled under a hidden name beside its destination, and appears there whole or not at all.
class StagedFolder {
 public:
  // Creates missing parents, and clears away what a killed writer of the same destination left.
  explicit StagedFolder(const fs::path& destination);
  ~StagedFolder();
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;

  [[nodiscard]] const fs::path& path() const { return staging_; }
  void commit();

 private:
  fs::path destination_;
  fs::path staging_;
};

}  // namespace bistable
