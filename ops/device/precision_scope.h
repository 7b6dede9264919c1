#ifndef LOCKSTEP_OPS_DEVICE_PRECISION_SCOPE_H_
#define LOCKSTEP_OPS_DEVICE_PRECISION_SCOPE_H_

#include "ops/device/precision.h"

namespace lockstep::internal {

Precision CurrentPrecision();

// Sets the precision of matrix products for the scope's lifetime. It affects only this thread, so
// trainers on other threads keep their own precision.
class PrecisionScope {
 public:
  explicit PrecisionScope(Precision precision);
  ~PrecisionScope();
  PrecisionScope(const PrecisionScope&) = delete;
  PrecisionScope& operator=(const PrecisionScope&) = delete;

 private:
  Precision previous_;
};

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_DEVICE_PRECISION_SCOPE_H_
