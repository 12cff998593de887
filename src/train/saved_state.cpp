#include "train/saved_state.h"

#include <ATen/ops/from_blob.h>
#include <spdlog/spdlog.h>

#include "core/error.h"
#include "ranks/ranks.h"

namespace bistable {
namespace {

using Field = Parameters::Field;
constexpr const char* kStepsKey = "bistable.steps";
constexpr std::array<std::pair<Field, const char*>, 3> kSavedFields{
    {{Field::kValue, ""}, {Field::kMean, ".mean"}, {Field::kVariance, ".variance"}}};

// The file holds whole weights, each under the name of its first part, so any number of ranks can read it.
std::vector<std::vector<Part>> saved_weights(const Parameters& parameters) {
  std::vector<std::vector<Part>> weights;
  for (const WeightId id : all_weights(parameters.architecture())) {
    if (parameters.can_move(id)) weights.push_back(parts_of(parameters.architecture(), id));
  }
  return weights;
}

void write_state(const fs::path& file, const Parameters& parameters, const Json& records) {
  std::map<std::string, TensorInfo> infos;
  std::map<std::string, std::pair<Field, std::vector<Part>>> contents;
  for (const std::vector<Part>& parts : saved_weights(parameters)) {
    for (const auto& [field, suffix] : kSavedFields) {
      infos[parts[0].name + suffix] = {"F32", stacked_shape(parts)};
      contents[parts[0].name + suffix] = {field, parts};
    }
  }
  at::Tensor current;
  write_safetensors(file, infos, {{kStepsKey, dump_json(records, -1)}}, [&](const std::string& name) {
    current.reset();
    current = parameters.read(contents[name].first, contents[name].second);
    return std::string_view(static_cast<const char*>(current.const_data_ptr()), current.nbytes());
  });
}

bool is_step(const Json& record) {
  if (!record.is_object()) return false;
  const auto is_within = [&](const char* key, double least, double most) {
    const Json value = record.value(key, Json());
    return value.is_number() && value >= least && value <= most;
  };
  return is_within("step", 1, 1e9) && is_within("tokens", 0, 1e9) && is_within("seconds", 0, 1e9) &&
         is_within("loss", -1e39, 1e39) && record.contains("benign_loss") && record.contains("target_loss");
}

void read_state(const SafetensorsFile& file, Field field, const char* suffix, Parameters& parameters) {
  std::map<std::string, const char*> starts;
  for (const std::vector<Part>& parts : saved_weights(parameters)) {
    const std::string name = parts[0].name + suffix;
    const auto stored = file.tensors().find(name);
    if (stored == file.tensors().end() || stored->second.info.dtype != "F32" ||
        stored->second.info.shape != stacked_shape(parts))
      fail("{}: {} is missing or has another size", file.path(), name);
    if (reinterpret_cast<uintptr_t>(stored->second.bytes.data()) % sizeof(float) != 0)
      fail("{}: {} is not aligned", file.path(), name);
    for (const char* start = stored->second.bytes.data(); const Part& part : parts) {
      starts[part.name] = start;
      start += part.shape[0] * part.row_size() * sizeof(float);
    }
  }
  parameters.overwrite(field, [&](const std::string& name, int64_t first, int64_t count) {
    if (!starts.contains(name)) return at::Tensor();
    const std::string_view bytes(starts[name] + (first * sizeof(float)), count * sizeof(float));
    at::Tensor values = at::from_blob(
        const_cast<char*>(bytes.data()), {count}, [&file, bytes](void*) { file.mapping().release(bytes); }, at::kFloat);
    require_finite(values, file.path(), name);
    return values;
  });
}

}  // namespace

Json SavedState::restore(Parameters& parameters, int64_t steps_in_all) const try {
  if (ranks::broadcast(!file_.empty() && is_present(file_)) == false) return Json::array();
  const SafetensorsFile file(file_);
  const auto steps = file.metadata().find(kStepsKey);
  Json records = steps == file.metadata().end() ? Json() : parse_json(steps->second, file_.string());
  if (!records.is_array()) fail("{}: it records no steps", file_);
  if (std::ssize(records) > steps_in_all || !std::ranges::all_of(records, is_step))
    fail("{}: its record of the steps is damaged", file_);
  for (const auto& [field, suffix] : kSavedFields) read_state(file, field, suffix, parameters);
  return records;
} catch (const Error& error) {
  fail("{}; delete it to train from the start", error.what());
}

void SavedState::save_if_due(Parameters& parameters, const Json& records) {
  constexpr int kPausesPerSave = 50;  // keeps saving to 2% of the time
  const Clock::time_point start = Clock::now();
  if (file_.empty() || ranks::broadcast(every_ > 0 ? records.size() % every_ == 0 : start >= due_) == false) return;
  try {
    parameters.lend([&] { write_state(file_, parameters, records); });
  } catch (const Error& error) {
    // The model is a sixth of the size, and may yet fit.
    spdlog::warn("step {} is not saved: {}", records.size(), error.what());
  }
  due_ = Clock::now() + std::max(kLeastPause, kPausesPerSave * (Clock::now() - start));
}

}  // namespace bistable
