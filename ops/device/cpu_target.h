#ifndef LOCKSTEP_OPS_DEVICE_CPU_TARGET_H_
#define LOCKSTEP_OPS_DEVICE_CPU_TARGET_H_

#include <cstdint>

namespace lockstep {

// The instruction sets that every kernel is compiled for.
enum class CpuTarget : uint8_t { kBaseline, kAvx2, kAvx512 };

// The best that this processor runs, which is also the default.
CpuTarget BestCpuTarget();

CpuTarget ActiveCpuTarget();

// For tests that compare instruction sets. `target` is at most BestCpuTarget().
void UseCpuTarget(CpuTarget target);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_CPU_TARGET_H_
