#include "text/post_processor.h"

#include <fmt/format.h>

#include <utility>

namespace bistable::text {
namespace {

constexpr size_t kMaxFrameTokens = 1024;

Frame read_template(const Spec& step) {
  const Spec pieces = step["single"];
  const Spec special_tokens = step["special_tokens"];
  Frame frame;
  int sequences = 0;
  for (const Spec& piece : pieces.items()) {
    if (const Spec sequence = piece["Sequence"]; !sequence.is_null()) {
      if (sequence["id"].string() != "A") sequence.reject("expected the sequence A");
      ++sequences;
      continue;
    }
    const Spec special = special_tokens[piece["SpecialToken"]["id"].string()];
    const Spec ids = special["ids"];
    Tokens& side = sequences == 0 ? frame.before : frame.after;
    for (const Spec& id : ids.items()) side.push_back(id.id());
    if (side.size() > kMaxFrameTokens) pieces.reject(fmt::format("adds more than {} tokens", kMaxFrameTokens));
  }
  if (sequences != 1) pieces.reject("expected the sequence A exactly once");
  return frame;
}

}  // namespace

Frame read_post_processor(const Spec& stage) {
  Frame frame;
  bool framed = false;
  for_each_step(stage, "processors", [&](const Spec& step) {
    if (step.type() == "ByteLevel") return;  // it changes only offsets
    if (step.type() != "TemplateProcessing") step.refuse_type("TemplateProcessing, ByteLevel, Sequence");
    if (std::exchange(framed, true)) step.reject("a second TemplateProcessing is not supported");
    frame = read_template(step);
  });
  return frame;
}

}  // namespace bistable::text
