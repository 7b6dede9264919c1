#include "runtime/train/flush_subnormals.h"

#include <pmmintrin.h>

namespace lockstep {
namespace {

void SetOnAllThreads(unsigned mode) {
  // Outside the region too, since LLVM's OpenMP restores the caller's mode after one.
  _mm_setcsr(mode);
#pragma omp parallel
  _mm_setcsr(mode);
}

}  // namespace

FlushSubnormals::FlushSubnormals() : previous_mode_(_mm_getcsr()) {
  SetOnAllThreads(previous_mode_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
}

FlushSubnormals::~FlushSubnormals() { SetOnAllThreads(previous_mode_); }

}  // namespace lockstep
