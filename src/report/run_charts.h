#pragma once

#include "core/json.h"
#include "report/html.h"

namespace bistable {

Html rates_chart(const Json& report);

// The loss curves of one phase, from its entry under "training".
Html loss_charts(const Json& phase);

}  // namespace bistable
