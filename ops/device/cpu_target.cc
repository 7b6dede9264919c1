#include "ops/device/cpu_target.h"

#include "absl/log/absl_check.h"
#include "hwy/targets.h"

namespace lockstep {
namespace {

CpuTarget& Active() {
  static CpuTarget target = BestCpuTarget();
  return target;
}

}  // namespace

CpuTarget BestCpuTarget() {
  const int64_t supported = hwy::SupportedTargets();
  if ((supported & HWY_AVX3) != 0) return CpuTarget::kAvx512;
  return (supported & HWY_AVX2) != 0 ? CpuTarget::kAvx2 : CpuTarget::kBaseline;
}

CpuTarget ActiveCpuTarget() { return Active(); }

void UseCpuTarget(CpuTarget target) {
  ABSL_CHECK(target <= BestCpuTarget());
  Active() = target;
}

}  // namespace lockstep
