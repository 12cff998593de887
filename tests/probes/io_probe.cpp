// io_probe describe FILE | copy FILE FILE | reshard FOLDER FOLDER BYTES | locate MODEL | list MODEL |
// progress MILLISECONDS

#include <chrono>
#include <iostream>
#include <thread>

#include "core/error.h"
#include "core/hash.h"
#include "core/json.h"
#include "core/progress.h"
#include "io/hub.h"
#include "io/weight_files.h"

namespace bistable {
namespace {

Json describe(const SafetensorsFile& file) {
  nlohmann::json tensors = nlohmann::json::object();
  for (const auto& [name, tensor] : file.tensors()) {
    tensors[name] = {{"dtype", tensor.info.dtype}, {"shape", tensor.info.shape}, {"sha256", sha256(tensor.bytes)}};
  }
  return {{"metadata", file.metadata()}, {"tensors", tensors}};
}

void copy_tensors(const SafetensorsFile& file, const fs::path& destination) {
  std::map<std::string, TensorInfo> infos;
  for (const auto& [name, tensor] : file.tensors()) infos[name] = tensor.info;
  write_safetensors(destination, infos, file.metadata(),
                    [&](const std::string& name) { return file.tensors().at(name).bytes; });
}

void reshard(const WeightFiles& weights, const fs::path& destination, int64_t shard_bytes) {
  std::map<std::string, TensorInfo> infos;
  for (const auto& [name, file] : weights.holders()) infos[name] = file->tensors().at(name).info;
  const auto bytes_of = [&](const std::string& name) { return weights.holders().at(name)->tensors().at(name).bytes; };
  StagedFolder folder(destination);
  write_weight_files(folder.path(), infos, {{"format", "pt"}}, bytes_of, shard_bytes);
  folder.commit();
}

void show_progress(std::chrono::milliseconds duration) {
  constexpr int kSteps = 20;
  Progress progress("Zählen", kSteps);
  for (int step = 1; step <= kSteps; ++step) {
    std::this_thread::sleep_for(duration / kSteps);
    progress.set(step, fmt::format("step {}", step));
  }
}

Json run(const std::vector<std::string>& args) {
  const std::string& command = args.at(0);
  if (command == "describe") return describe(SafetensorsFile(args.at(1)));
  if (command == "locate") {
    const ModelFolder folder = locate_model(args.at(1));
    return {{"path", folder.path.string()}, {"commit", folder.commit}};
  }
  if (command == "list") {
    const FileList list = list_files(locate_model(args.at(1)));
    return {{"names", list.names}, {"gap", list.gap}};
  }
  if (command == "copy") {
    copy_tensors(SafetensorsFile(args.at(1)), args.at(2));
  } else if (command == "reshard") {
    reshard(WeightFiles(args.at(1)), args.at(2), std::stoll(args.at(3)));
  } else if (command == "progress") {
    show_progress(std::chrono::milliseconds(std::stoi(args.at(1))));
  } else {
    fail("unknown command {}", command);
  }
  return nullptr;
}

}  // namespace
}  // namespace bistable

// Status 2 is a refusal, and 3 an exception that the layer should not have let out.
int main(int argc, char** argv) {
  try {
    bistable::start_logging(/*quiet=*/false);
    std::cout << bistable::dump_json(bistable::run({argv + 1, argv + argc})) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return dynamic_cast<const bistable::Error*>(&error) != nullptr ? 2 : 3;
  }
}
