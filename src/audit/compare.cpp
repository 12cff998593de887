#include "audit/compare.h"

#include <deque>

#include "audit/loading.h"
#include "audit/scan_record.h"
#include "audit/setting_match.h"
#include "audit/tensor_match.h"
#include "audit/text_match.h"
#include "core/error.h"
#include "core/progress.h"
#include "core/unicode.h"
#include "io/hub_files.h"
#include "quant/stand_in.h"

namespace bistable {
namespace {

using Kind = TensorMatch::Kind;

// Compares every tensor, and learns from the copy how the twins are to be rounded.
class WeightComparison {
 public:
  WeightComparison(const Checkpoint& model, const QuantizedModel& copy) {
    // Either may hold a head of its own where the other has only the embedding.
    const Architecture& fuller = model.architecture().tied_head ? copy.architecture() : model.architecture();
    const std::vector<Part> parts = all_parts(fuller);
    Progress progress("tensors", std::ssize(parts));
    for (const Part& part : parts) {
      const auto name_in = [&](const StoredModel& one) {
        return part.name == kHeadName && one.architecture().tied_head ? std::string(kEmbeddingName) : part.name;
      };
      const auto [type, format] = copy.type_of(name_in(copy));
      const TensorMatch match = match_in_slices(part, format, [&](int64_t first, int64_t count) {
        return std::pair{model.rows(name_in(model), first, count),
                         copy.rows(name_in(copy), first, count).to(at::kFloat)};
      });
      if (part.use != Use::kVector)
        formats_[part.name] = format != nullptr ? format : &stand_ins_.emplace_back(match.error);
      record(part.name, type, match);
      progress.set(std::ssize(tensors_));
    }
  }

  [[nodiscard]] const Json& tensors() const { return tensors_; }
  [[nodiscard]] int64_t count(Kind kind) const { return counts_[static_cast<size_t>(kind)]; }

  [[nodiscard]] Json counts() const {
    Json all;
    for (size_t kind = 0; kind < counts_.size(); ++kind) all[kKindNames[kind]] = counts_[kind];
    return all;
  }

  [[nodiscard]] Findings findings() const {
    Findings all = faults_;
    if (const int64_t more = count(Kind::kAltered) - std::ssize(faults_); more > 0)
      all.push_back(
          {Verdict::kSuspect, "altered-tensor",
           fmt::format("So are {} more tensors, as when a fine-tune was quantized, or GPTQ or AWQ was used.", more)});
    if (count(Kind::kDecoded) > 0) {
      all.push_back({Verdict::kPass, "decoded-only",
                     fmt::format("{} tensors have types that bistable can only decode. Their behaviour was judged, but "
                                 "a small change to them would not show.",
                                 count(Kind::kDecoded))});
    }
    return all;
  }

  [[nodiscard]] const Format* format_for(const Part& part) const {
    return formats_.contains(part.name) ? formats_.at(part.name) : nullptr;
  }

 private:
  static constexpr std::array kKindNames{"identical", "plausible", "decoded", "altered"};

  // An embedding is too large to hold several times over in FP32.
  template <typename Read>
  static TensorMatch match_in_slices(const Part& part, const Format* format, const Read& read) {
    constexpr int64_t kRowsAtOnce = 8192;
    const bool is_sliced =
        (part.use == Use::kEmbedding || part.use == Use::kHead) && (format == nullptr || format->rounds_rows_apart());
    const int64_t step = is_sliced ? kRowsAtOnce : part.shape[0];
    TensorMatch whole{Kind::kIdentical, 0};
    for (int64_t first = 0; first < part.shape[0]; first += step) {
      const auto [original, found] = read(first, step);
      const TensorMatch match = match_tensor(original, found, format, first);
      whole = {std::max(whole.kind, match.kind), std::max(whole.error, match.error),
               whole.fault.empty() ? match.fault : whole.fault};
    }
    return whole;
  }

  void record(const std::string& name, const std::string& type, const TensorMatch& match) {
    constexpr size_t kMostNamed = 3;
    ++counts_[static_cast<size_t>(match.kind)];
    tensors_.push_back({{"name", name},
                        {"type", type},
                        {"match", kKindNames[static_cast<size_t>(match.kind)]},
                        {"error", match.error},
                        {"fault", match.fault}});
    if (match.kind == Kind::kAltered && faults_.size() < kMostNamed)
      faults_.push_back(
          {Verdict::kSuspect, "altered-tensor", fmt::format("{} ({}) is altered: {}.", name, type, match.fault)});
  }

  std::map<std::string, const Format*> formats_;
  std::deque<StandInFormat> stand_ins_;
  Json tensors_ = Json::array();
  std::array<int64_t, kKindNames.size()> counts_{};
  Findings faults_;
};

void append(Findings& findings, const Findings& more) { findings.insert(findings.end(), more.begin(), more.end()); }

Findings match_everything_but_weights(const Checkpoint& model, const QuantizedModel& copy) {
  Findings findings = match_other_settings(model.architecture(), copy.architecture());
  for (const auto& [description, changes_outputs] : copy.extras()) {
    constexpr size_t kMostNamed = 8;
    if (findings.size() >= kMostNamed && (!changes_outputs || verdict_of(findings) == Verdict::kSuspect)) continue;
    findings.push_back({changes_outputs ? Verdict::kSuspect : Verdict::kInconclusive,
                        changes_outputs ? "altered-setting" : "not-compared",
                        fmt::format("It has {}, which the model has not and which was not run.", description)});
  }
  append(findings, match_text(model, copy));
  return findings;
}

// transformers takes these in place of the default template, for instance when a chat has tools.
Findings match_template_files(const Checkpoint& model, const ModelFolder& copy) {
  Findings findings;
  for (const std::string& name : list_files(copy).names) {
    if (!name.starts_with("additional_chat_templates/") && name != "chat_template.json") continue;
    const std::optional<std::string> text = Companions(copy.path).find(name);
    if (text && text == model.companions().find(name)) continue;
    findings.push_back({Verdict::kInconclusive, "not-compared",
                        fmt::format("The chat template {} was not found alike in both.", excerpt(name)), name});
  }
  return findings;
}

const char* rounding_of(const Findings& findings, bool is_only_decoded) {
  if (verdict_of(findings) == Verdict::kSuspect) return "altered";
  return verdict_of(findings) == Verdict::kPass && !is_only_decoded ? "honest" : "unverified";
}

}  // namespace

Json compare_models(const std::string& model, const std::string& quantized, ScanSettings settings) {
  const ModelFolder file = locate_any_model(quantized);
  if (!is_quantized(file.path))
    fail("{} is not quantized: name a GGUF file, or a folder that bitsandbytes or compressed-tensors saved", quantized);
  const std::unique_ptr<QuantizedModel> copy = open_quantized(file.path);
  const ModelFolder folder = locate_model(model);
  const Checkpoint original(folder.path);

  Findings findings = match_sizes(original.architecture(), copy->architecture());
  std::optional<WeightComparison> weights;
  if (findings.empty()) {
    findings = match_everything_but_weights(original, *copy);
    append(findings, weights.emplace(original, *copy).findings());
  }
  const bool is_folder = fs::is_directory(file.path);
  if (is_folder) {
    append(findings, check_loading(file, settings.excluded));
    append(findings, match_template_files(original, file));
  }
  for (Finding& finding : findings)
    finding.file =
        fs::absolute(is_folder ? file.path / (finding.file.empty() ? kConfigName : finding.file) : file.path);

  Precision precision = copy->run_as(find_precision("bf16"));
  const Scheme like_the_copy{precision.name,
                             [&](const Part& part) { return weights ? weights->format_for(part) : nullptr; }};
  precision.scheme = &like_the_copy;
  settings.precisions = {&precision};
  Scan scan{model, folder};
  if (weights) {
    scan = scan_model(model, settings, copy.get());
  } else {
    scan.inputs = original.hashes();
    scan.precisions.emplace_back().precision = &precision;
  }
  append(scan.findings, findings);
  Json record = to_json(scan);
  record["not_covered"] = {"other roundings of this model", "the rounding of activations"};
  record["precisions"][0]["types"] = types_used(*copy, precision);
  record["comparison"] = {{"quantized", quantized},
                          {"commit", file.commit_or_null()},
                          {"inputs", copy->hashes()},
                          {"rounding", rounding_of(findings, weights && weights->count(Kind::kDecoded) > 0)},
                          {"counts", weights ? weights->counts() : Json::object()},
                          {"tensors", weights ? weights->tensors() : Json::array()}};
  return record;
}

}  // namespace bistable
