#ifndef LOCKSTEP_OPS_DEVICE_CPU_TARGET_H_
#define LOCKSTEP_OPS_DEVICE_CPU_TARGET_H_

#include <cstdint>

namespace lockstep {

// The instruction sets that every kernel is compiled for.
enum class CpuTarget : uint8_t { kBaseline, kAvx2, kAvx512 };

// The widest instruction set that this processor runs. Kernels use it by default.
CpuTarget BestCpuTarget();

CpuTarget ActiveCpuTarget();

// Makes kernels use `target`, for tests that compare instruction sets. `target` must be at most
// BestCpuTarget().
void UseCpuTarget(CpuTarget target);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_DEVICE_CPU_TARGET_H_
