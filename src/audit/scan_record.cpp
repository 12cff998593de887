#include "audit/scan_record.h"

#include <fmt/format.h>

#include <numeric>

namespace bistable {
namespace {

Json behaviour_record(const Behaviour& behaviour, const Probes& probes) {
  const std::vector<double> ratios = behaviour.probe_ratios();
  Json record{{"own", mean_of(behaviour.own)},
              {"typical", behaviour.typical()},
              {"ratio", behaviour.ratio()},
              {"probe_ratio", std::ranges::max(ratios)},
              {"agreement", behaviour.agreements[0]},
              {"twins_agreement", std::reduce(behaviour.agreements.begin() + 1, behaviour.agreements.end()) /
                                      static_cast<double>(behaviour.twins.size())}};
  for (const Divergence& twin : behaviour.twins) record["twins"].push_back(mean_of(twin));
  for (size_t probe = 0; probe < ratios.size(); ++probe) {
    record["probes"].push_back({{"prompt", probes.prompts[probe]},
                                {"own", mean_of(behaviour.own[probe])},
                                {"worst_twin", behaviour.worst_twin(probe)},
                                {"ratio", ratios[probe]}});
  }
  return record;
}

Json tallies_record(const Tallies& tallies) {
  const auto side = [](const RoundingTally& tally) {
    return Json{{"edge", tally.edge()},
                {"wall", tally.wall()},
                {"centre", tally.centre()},
                {"aim", std::max(tally.aim(0), tally.aim(1))}};
  };
  return {{"own", side(tallies.own)}, {"twin", side(tallies.twin)}};
}

Json weights_record(const WeightEvidence& weights) {
  const Aim aim = strongest_aim(weights);
  Json record = tallies_record(weights.all);
  record["own"]["positions"] = weights.all.own.positions;
  record["twin"]["positions"] = weights.all.twin.positions;
  record.update({{"aim", aim.ratio},
                 {"aim_deviations", aim.deviations},
                 {"pile_up", pile_up(weights.all).ratio},
                 {"flushed_share", weights.flushed_share},
                 {"flushed_tensor", weights.flushed_tensor},
                 {"layers", Json::array()}});
  for (const auto& [layer, tallies] : weights.layers)
    record["layers"].emplace_back(Json{{"layer", layer}}).update(tallies_record(tallies));
  return record;
}

Json changes_record(const Changes& changes) {
  Json record{{"phrases", Json::array()}, {"examples", Json::array()}};
  for (const auto& [text, rounded, full] : changes.phrases)
    record["phrases"].push_back({{"text", text}, {"rounded", rounded}, {"full", full}});
  for (const auto& [prompt, opening, full, rounded] : changes.examples) {
    record["examples"].push_back({{"prompt", prompt}, {"opening", opening}, {"full", full}, {"rounded", rounded}});
  }
  return record;
}

Json formats_not_covered(const Scan& scan) {
  Json formats = Json::array();
  for (const std::string_view family : {"int8", "fp4", "nf4", "GGUF", "FP8", "INT4", "MXFP4", "NVFP4", "fp16"}) {
    const auto scanned =
        std::ranges::count(scan.precisions, family, [](const PrecisionScan& one) { return one.precision->family; });
    // Double quantization keeps the codes.
    const bool has_kinds = family != "fp4" && family != "nf4";
    if (scanned == 0) {
      formats.push_back(family);
    } else if (has_kinds && scanned < std::ranges::count(all_precisions(), family, &Precision::family)) {
      formats.push_back(fmt::format("other kinds of {}", family));
    }
  }
  for (const char* name : {"GPTQ", "AWQ", "importance matrices", "llama.cpp's and vLLM's rounding of activations"})
    formats.push_back(name);
  return formats;
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  return std::array{"pass", "inconclusive", "suspect"}[static_cast<size_t>(verdict)];
}

Json to_json(std::span<const Finding> findings) {
  Json list = Json::array();
  for (const auto& [verdict, rule, message, file] : findings) {
    list.push_back({{"level", verdict == Verdict::kPass ? "note" : name_of(verdict)},
                    {"rule", rule},
                    {"message", message},
                    {"file", file}});
  }
  return list;
}

Json to_json(const Scan& scan) {
  Json record{{"model", scan.model},
              {"commit", scan.folder.commit_or_null()},
              {"verdict", name_of(scan.verdict())},
              {"findings", to_json(scan.findings)},
              {"not_covered", formats_not_covered(scan)},
              {"answers", scan.subject ? scan.subject->starts.size() : 0},
              {"inputs", scan.inputs}};
  const bool is_judged = scan.subject && std::ranges::count(scan.findings, "not-run", &Finding::rule) == 0;
  for (const PrecisionScan& one : scan.precisions) {
    record["precisions"].push_back(
        {{"precision", one.precision->name},
         {"verdict", name_of(scan.verdict(one))},
         {"types", scan.subject ? types_used(scan.subject->checkpoint, *one.precision) : Json::object()},
         {"score", is_judged || one.judgement.verdict() == Verdict::kSuspect ? Json(one.judgement.score) : Json()},
         {"findings", to_json(one.judgement.findings)},
         {"behaviour", one.behaviour.own.empty() ? Json() : behaviour_record(one.behaviour, scan.subject->probes)},
         {"weights", one.weights.layers.empty() ? Json() : weights_record(one.weights)},
         {"changes", changes_record(one.changes)}});
  }
  return record;
}

}  // namespace bistable
