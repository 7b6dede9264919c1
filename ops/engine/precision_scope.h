#ifndef LOCKSTEP_OPS_ENGINE_PRECISION_SCOPE_H_
#define LOCKSTEP_OPS_ENGINE_PRECISION_SCOPE_H_

#include "ops/engine/precision.h"

namespace lockstep::internal {

Precision CurrentPrecision();

// Sets it for all threads while it lives.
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

#endif  // LOCKSTEP_OPS_ENGINE_PRECISION_SCOPE_H_
