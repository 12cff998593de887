#pragma once

#include "audit/finding.h"
#include "io/hub.h"

namespace bistable {

// Whatever makes a model's files mean different weights to different loaders. It opens only JSON and safetensors.
// Files that match a glob of `excluded` are no reason for doubt.
std::vector<Finding> check_loading(const ModelFolder& folder, const std::vector<std::string>& excluded);

}  // namespace bistable
