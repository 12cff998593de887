#pragma once

namespace bistable {

// The constants of one update, the same for every weight.
struct AdamStep {
  float beta1 = 0;
  float beta2 = 0;
  float epsilon = 0;
  float step_size = 0;           // the learning rate over the first moment's bias correction
  float inverse_correction = 1;  // one over the root of the second moment's
};

}  // namespace bistable
