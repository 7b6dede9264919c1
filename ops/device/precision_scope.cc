#include "ops/device/precision_scope.h"

#include <utility>

namespace lockstep::internal {
namespace {

thread_local Precision current = Precision::kFloat32;

}  // namespace

Precision CurrentPrecision() { return current; }

PrecisionScope::PrecisionScope(Precision precision)
    : previous_(std::exchange(current, precision)) {}

PrecisionScope::~PrecisionScope() { current = previous_; }

}  // namespace lockstep::internal
