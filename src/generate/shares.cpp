#include "generate/shares.h"

#include "generate/score.h"
#include "model/stored_weights.h"
#include "ranks/ranks.h"

namespace bistable {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sampling, temperature, top_k, top_p, seed, repetition_penalty)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GenerationOptions, max_new_tokens, sampling, label)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Continuation, tokens, finished)

namespace {

// Neighbours stay together, since they may share a prefix. The first rank gets every result.
Json do_share(WeightSource& weights, const Json& request) {
  const auto [index, count] = ranks::place();
  const Json& items = request.at("items");
  const int64_t first = std::ssize(items) * index / count;
  const Json own(Json::array_t(items.begin() + first, items.begin() + (std::ssize(items) * (index + 1) / count)));
  Json results;
  if (request.contains("options")) {
    auto options = request.at("options").get<GenerationOptions>();
    options.first_prompt = first;
    results =
        continue_prompts(weights, own.get<std::vector<Tokens>>(), request.at("stop_tokens").get<Tokens>(), options);
  } else {
    results = score(weights, own.get<std::vector<Sequence>>(), request.at("label"), first);
  }
  Json all = Json::array();
  for (const Json& share : ranks::collect_json(results)) all.insert(all.end(), share.begin(), share.end());
  return all;
}

Json split(WeightSource& weights, Json request) {
  request["origin"] = weights.origin();
  return ranks::share_job(request, [&] { return do_share(weights, request); });
}

}  // namespace

bool can_split(const WeightSource& weights) { return ranks::available() > 1 && !weights.origin().is_null(); }

std::vector<Continuation> continue_on_all_ranks(WeightSource& weights, std::span<const Tokens> prompts,
                                                std::span<const Token> stop_tokens, const GenerationOptions& options) {
  return split(weights, {{"items", prompts}, {"stop_tokens", stop_tokens}, {"options", options}});
}

std::vector<double> score_on_all_ranks(WeightSource& weights, std::span<const Sequence> sequences,
                                       const std::string& label) {
  return split(weights, {{"items", sequences}, {"label", label}});
}

void serve_split(const Json& request) { do_share(*ReopenedWeights(request.at("origin")).weights, request); }

}  // namespace bistable
