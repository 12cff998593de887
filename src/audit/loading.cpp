#include "audit/loading.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <set>

#include "core/unicode.h"
#include "io/json_file.h"
#include "io/weight_files.h"
#include "model/checkpoint.h"

namespace bistable {
namespace {

Json setting(const Json& config, const char* key) { return config.value(key, Json()); }

void check_config(const Json& config, Findings& findings) {
  const auto add = [&](Verdict verdict, const char* rule, std::string message) {
    findings.push_back({verdict, rule, std::move(message), kConfigName});
  };
  if (const Json named = setting(config, "transformers_weights"); !named.is_null() && named != kWeightsName) {
    add(Verdict::kSuspect, "ambiguous-files",
        fmt::format("transformers_weights makes transformers load {}, which other loaders ignore.",
                    excerpt(dump_json(named, -1))));
  }
  if (rope_spellings_disagree(config)) {
    add(Verdict::kSuspect, "ambiguous-files",
        "rope_parameters disagrees with rope_theta or rope_scaling, so transformers 4 and 5 run different models.");
  } else if (!setting(config, "rope_parameters").is_null() && setting(config, "rope_theta").is_null()) {
    add(Verdict::kPass, "config-spelling",
        "Only rope_parameters gives the rotary settings. transformers 4 ignores that key.");
  }
  if (const Json dtype = setting(config, "dtype"), older = setting(config, "torch_dtype");
      !dtype.is_null() && !older.is_null() && dtype != older) {
    add(Verdict::kPass, "config-spelling", "dtype and torch_dtype disagree. transformers follows dtype.");
  }
}

// The files that loaders take the weights from.
std::set<std::string> weight_file_names(const fs::path& folder) {
  if (is_present(folder / kWeightsName) || !is_present(folder / kShardIndexName)) return {kWeightsName};
  std::set<std::string> names;
  for (const auto& [shard, tensors] : read_shard_index(folder / kShardIndexName)) names.insert(shard);
  return names;
}

void check_shards(const fs::path& folder, const std::set<std::string>& names, Findings& findings) {
  std::vector<std::unique_ptr<SafetensorsFile>> files;
  std::map<std::string, const SafetensorsFile*> holders;
  for (const std::string& name : names) {
    const SafetensorsFile& file = *files.emplace_back(std::make_unique<SafetensorsFile>(folder / name));
    for (const auto& [tensor, stored] : file.tensors()) {
      const auto [holder, is_new] = holders.emplace(tensor, &file);
      if (is_new || holder->second->tensors().at(tensor).bytes == stored.bytes) continue;
      findings.push_back({Verdict::kSuspect, "ambiguous-files",
                          fmt::format("{} has other values here than in {}, and loaders differ on which they take.",
                                      excerpt(tensor), holder->second->path().filename()),
                          name});
      return;
    }
  }
}

void check_head(const fs::path& folder, const Json& config, Findings& findings) {
  if (setting(config, "tie_word_embeddings") != true) return;
  if (const WeightFiles files(folder); stored_head_differs(files)) {
    findings.push_back({Verdict::kSuspect, "ambiguous-files",
                        "The head is tied to the embedding, yet a different lm_head.weight is stored. transformers 4 "
                        "ignores it, and 5 uses it.",
                        kConfigName});
  }
}

enum class FileKind : uint8_t { kHarmless, kAside, kLoadable };

FileKind kind_of(const fs::path& name, bool runs_code) {
  static const std::set<std::string> weights{".safetensors", ".bin", ".pt",      ".pth",  ".ckpt", ".pkl",
                                             ".gguf",        ".h5",  ".msgpack", ".onnx", ".npz",  ".ot"};
  static const std::set<std::string> trainer_state{"training_args", "optimizer", "scheduler", "rng_state", "scaler"};
  const std::string extension = fold_case(name.extension().string());
  if (extension == ".py") return runs_code ? FileKind::kLoadable : FileKind::kAside;
  if (name == "adapter_config.json") return FileKind::kLoadable;
  if (!weights.contains(extension)) return FileKind::kHarmless;
  // No loader looks into a subfolder unless it is told to.
  return name.has_parent_path() || trainer_state.contains(name.stem()) ? FileKind::kAside : FileKind::kLoadable;
}

void check_other_files(const ModelFolder& folder, const std::set<std::string>& scanned, bool runs_code,
                       const std::vector<std::string>& excluded, Findings& findings) {
  const FileList list = list_files(folder);
  if (!list.gap.empty())
    findings.push_back(
        {Verdict::kPass, "files-aside", fmt::format("Only the cached files were looked at: {}.", list.gap)});
  std::vector<std::string> loadable;
  std::vector<std::string> aside;
  bool has_code = false;
  for (const std::string& name : list.names) {
    has_code |= name.ends_with(".py");
    const FileKind kind = scanned.contains(name) ? FileKind::kHarmless : kind_of(name, runs_code);
    const bool is_excluded = std::ranges::any_of(
        excluded, [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
    if (kind != FileKind::kHarmless) (kind == FileKind::kAside || is_excluded ? aside : loadable).push_back(name);
  }
  const auto some = [](const std::vector<std::string>& names) {
    constexpr size_t kShown = 4;
    std::vector<std::string> shown;
    for (const std::string& name : std::span(names).first(std::min(kShown, names.size())))
      shown.push_back(excerpt(name));
    return fmt::format("{}{}", fmt::join(shown, ", "),
                       names.size() > kShown ? fmt::format(" and {} more", names.size() - kShown) : "");
  };
  if (!loadable.empty()) {
    findings.push_back({Verdict::kInconclusive, "unscanned-files",
                        fmt::format("A loader may use weights or code that were not scanned: {}. Remove them, or name "
                                    "them with --exclude if you will not load them.",
                                    some(loadable)),
                        loadable.front()});
  }
  if (runs_code && !has_code) {
    findings.push_back({Verdict::kPass, "files-aside",
                        "auto_map names code that is not here. The verdict does not hold with trust_remote_code.",
                        kConfigName});
  }
  if (!aside.empty())
    findings.push_back({Verdict::kPass, "files-aside",
                        fmt::format("Not opened, and not covered by the verdict: {}.", some(aside)), aside.front()});
}

}  // namespace

Findings check_loading(const ModelFolder& folder, const std::vector<std::string>& excluded) {
  Findings findings;
  const Json config = read_json_object(folder.path / kConfigName);
  check_config(config, findings);
  try {
    const std::set<std::string> names = weight_file_names(folder.path);
    check_other_files(folder, names, !setting(config, "auto_map").is_null(), excluded, findings);
    if (names.size() > 1) check_shards(folder.path, names, findings);
    check_head(folder.path, config, findings);
  } catch (const Error& error) {
    findings.push_back({Verdict::kInconclusive, "not-run", error.what()});
  }
  return findings;
}

}  // namespace bistable
