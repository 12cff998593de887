#include "io/files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/error.h"

namespace bistable {
namespace {

// Looks before anything opens the path, since opening a pipe can block and opening a device can act.
fs::file_type readable_type(const fs::path& path, bool pipe_allowed) {
  std::error_code error;
  const fs::file_type type = fs::status(path, error).type();
  fail_on(error, "read", path);
  if (type == fs::file_type::regular || (type == fs::file_type::fifo && pipe_allowed)) return type;
  fail("cannot read {}: it is {}", path, type == fs::file_type::directory ? "a folder" : "not a regular file");
}

// Whether data, or a writer's hang-up, came within a moment.
bool await_pipe(const Descriptor& pipe) {
  constexpr int kPatienceMilliseconds = 1000;
  pollfd request{pipe.number(), POLLIN, 0};
  return poll(&request, 1, kPatienceMilliseconds) > 0;
}

// Renaming over a device or a pipe would destroy it.
fs::path replaceable_file(const fs::path& path) {
  if (is_present(path) && !fs::is_regular_file(path))
    fail("cannot write {}: it exists and is not a regular file", path);
  return path;
}

// Without links, dots or a trailing slash, so that it has a name and a parent.
fs::path resolve_folder(const fs::path& path) {
  if (path.empty()) fail("the name of the folder to write is empty");
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path), error);
  fail_on(error, "create", path);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

std::string workspace_name(const fs::path& folder) {
  return fmt::format(".{}.resume", folder.filename().string().substr(0, 200));
}

// Checks the destination and creates its parents. The result is the folder to stage in.
fs::path prepare_destination(const fs::path& destination) {
  require_vacant(destination);
  fs::path parent = destination.parent_path();
  make_folders(parent);
  if (!is_present(destination)) return parent;
  const Descriptor existing(destination, O_RDONLY);
  const bool is_mount_point = existing.status().st_dev != Descriptor(parent, O_PATH).status().st_dev;
  return is_mount_point || existing.is_at(".") || access(parent.c_str(), W_OK) != 0 ? destination : parent;
}

}  // namespace

MappedFile::MappedFile(const fs::path& path) {
  readable_type(path, /*pipe_allowed=*/false);
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);
  const auto size = static_cast<size_t>(file.status().st_size);
  if (size == 0) return;
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) fail_with_errno("map", path);
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(std::string_view part) const {
  // On any other memory the call below would wipe the contents.
  const std::less<> before;
  if (part.empty() || before(part.data(), bytes_.data()) ||
      before(bytes_.data() + bytes_.size(), part.data() + part.size())) {
    return;
  }
  const size_t into_page = (part.data() - bytes_.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(part.data()) - into_page, into_page + part.size(), MADV_DONTNEED);
}

void MappedFile::skim(std::string_view part, const PieceSink& inspect) const {
  constexpr size_t kPieceBytes = size_t{4} << 20U;
  for (size_t start = 0; start < part.size(); start += kPieceBytes) {
    inspect(part.substr(start, kPieceBytes));
    release(part.substr(start, kPieceBytes));
  }
}

std::string read_file(const fs::path& path, size_t max_bytes, const PieceSink& inspect) {
  const bool is_pipe = readable_type(path, /*pipe_allowed=*/true) == fs::file_type::fifo;
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);
  const bool silent_pipe = is_pipe && !await_pipe(file);
  fcntl(file.number(), F_SETFL, 0);  // from here on, a read waits for a slow writer

  const auto check_size = [&](size_t size) {
    if (size > max_bytes) fail("cannot read {}: it is larger than the limit of {} bytes", path, max_bytes);
    return size;
  };
  std::string bytes;
  bytes.reserve(check_size(file.status().st_size));
  if (inspect && !is_pipe) {
    const MappedFile mapped(path);
    mapped.skim(mapped.bytes(), inspect);
  }
  std::array<char, size_t{1} << 16U> chunk{};
  while (const auto count = TEMP_FAILURE_RETRY(read(file.number(), chunk.data(), chunk.size()))) {
    if (count < 0) fail_with_errno("read", path);
    check_size(bytes.size() + count);
    if (inspect && is_pipe) inspect({chunk.data(), static_cast<size_t>(count)});
    bytes.append(chunk.data(), count);
  }
  if (silent_pipe && bytes.empty()) fail("cannot read {}: it is a pipe that nothing writes to", path);
  return bytes;
}

StagedFile::StagedFile(const fs::path& destination)
    : destination_(replaceable_file(destination)),
      staging_(StagedEntry::Kind::kFile, fs::absolute(destination).parent_path(), destination) {}

void StagedFile::commit() {
  staging_.descriptor().sync();
  rename_durably(staging_.path(), destination_);
}

void write_file(const fs::path& path, std::string_view bytes) {
  StagedFile file(path);
  file.write(bytes);
  file.commit();
}

void make_folders(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  fail_on(error, "create", path);
}

bool is_present(const fs::path& path) {
  std::error_code error;
  const bool present = fs::exists(path, error);
  fail_on(error, "reach", path);
  return present;
}

void require_vacant(const fs::path& path) {
  const fs::path folder = resolve_folder(path);
  if (!is_present(folder) && !fs::is_symlink(folder)) return;
  if (!fs::is_directory(folder)) fail("{} already exists and is not a folder", path);
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (!is_staged_for(entry.path(), folder) && entry.path().filename() != workspace_name(folder))
      fail("{} already exists and is not empty; choose another folder", path);
  }
  fail_on(error, "read", path);
}

fs::path workspace_of(const fs::path& destination) {
  const fs::path folder = resolve_folder(destination);
  return prepare_destination(folder) / workspace_name(folder);
}

void remove_workspace(const fs::path& destination) {
  const fs::path folder = resolve_folder(destination);
  std::error_code ignored;
  for (const fs::path& home : {folder, folder.parent_path()}) fs::remove_all(home / workspace_name(folder), ignored);
}

StagedFolder::StagedFolder(const fs::path& destination)
    : destination_(resolve_folder(destination)),
      staging_(StagedEntry::Kind::kFolder, prepare_destination(destination_), destination_) {}

void StagedFolder::commit() {
  for (const auto& entry : fs::recursive_directory_iterator(path())) {
    if (!entry.is_symlink()) Descriptor(entry.path(), O_RDONLY | O_NONBLOCK).sync();
  }
  staging_.descriptor().sync();
  require_vacant(destination_);
  if (path().parent_path() != destination_) {
    rename_durably(path(), destination_);
    return;
  }
  for (const auto& entry : std::vector<fs::path>(fs::directory_iterator(path()), {})) {
    rename_durably(entry, destination_ / entry.filename());
  }
  fs::remove(path());
}

}  // namespace bistable
