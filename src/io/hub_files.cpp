#include "io/hub_files.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/unicode.h"
#include "io/gguf.h"
#include "io/hub/cache.h"
#include "io/hub/remote.h"

namespace bistable {
namespace {

std::string only_data_file(std::vector<std::string> names) {
  std::erase_if(names, [](const std::string& name) {
    const std::string kind = fs::path(name).extension();
    return !hub::is_file_path(name) || name.starts_with("dataset_info") ||
           (kind != ".parquet" && kind != ".jsonl" && kind != ".json" && kind != ".csv" && kind != ".tsv");
  });
  if (names.size() == 1) return names.front();
  const size_t count = names.size();
  names.resize(std::min<size_t>(count, 8));
  fail("it has {} data files; add the path of one, such as {}", count, fmt::join(names, ", "));
}

ModelFolder cached_file(const hub::RepositoryCache& cache, const hub::FileName& name, std::string_view otherwise) {
  if (name.file.empty()) fail("{}; add the file's path to find it in the cache", otherwise);
  const auto commit = cache.commit_of(name.revision);
  if (!commit || !cache.has(*commit, name.file)) fail("{}, and the file is not in the cache", otherwise);
  return {cache.snapshot(*commit) / name.file, *commit};
}

ModelFolder fetch_file(const hub::FileName& name) {
  const hub::Settings settings = hub::read_settings();
  const hub::RepositoryCache cache(settings.cache, name.repository);
  if (settings.offline) return cached_file(cache, name, hub::kOffline);
  try {
    hub::RemoteRepository remote(settings, name.repository);
    const hub::RemoteFile file =
        remote.resolve_file(name.revision, name.file.empty() ? only_data_file(remote.list(name.revision)) : name.file);
    cache.add(file.commit, file.name, file.etag, [&](const fs::path& path) { remote.download(file, path); });
    cache.note_commit(name.revision, file.commit);
    return {cache.snapshot(file.commit) / file.name, file.commit};
  } catch (const Unreachable& error) {
    ModelFolder cached = cached_file(cache, name, error.what());
    spdlog::warn("{}: {}; using the cached copy", name.repository, error.what());
    return cached;
  }
}

}  // namespace

fs::path locate_data(const std::string& name) try {
  if (!name.starts_with("hf://")) return name;
  auto parsed =
      name.starts_with(kHubDataPrefix) ? hub::parse_file_name(name.substr(kHubDataPrefix.size())) : std::nullopt;
  if (!parsed) fail("this is not of the form hf://datasets/owner/name[@revision][/file]");
  parsed->repository.insert(0, "datasets/");
  return fetch_file(*parsed).path;
} catch (const Error& error) {
  fail("{}: {}", name, error.what());
}

ModelFolder locate_any_model(const std::string& model) {
  constexpr std::string_view kPrefix = "hf://";
  const bool is_remote = model.starts_with(kPrefix);
  if (!is_gguf(model)) return locate_model(model);
  if (!is_remote) return {model, ""};
  auto name = hub::parse_file_name(model.substr(kPrefix.size()));
  if (!name || name->file.empty()) fail("{} is not of the form hf://owner/name[@revision]/file.gguf", excerpt(model));
  try {
    ModelFolder part;
    for (const std::string& file : gguf_part_names(name->file)) {
      part = fetch_file({name->repository, name->revision, file});
      name->revision = part.commit;
    }
    return part;
  } catch (const Error& error) {
    fail("{}: {}", model, error.what());
  }
}

}  // namespace bistable
