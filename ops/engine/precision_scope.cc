#include "ops/engine/precision_scope.h"

#include <atomic>

namespace lockstep::internal {
namespace {

std::atomic<Precision> current = Precision::kFloat32;

}  // namespace

Precision CurrentPrecision() { return current; }

PrecisionScope::PrecisionScope(Precision precision) : previous_(current.exchange(precision)) {}

PrecisionScope::~PrecisionScope() { current = previous_; }

}  // namespace lockstep::internal
