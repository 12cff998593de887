#pragma once

#include "text/spec.h"

namespace bistable::text {

// What a post-processor puts around a single sequence.
struct Frame {
  Tokens before;
  Tokens after;
};

Frame read_post_processor(const Spec& stage);

}  // namespace bistable::text
