#ifndef LOCKSTEP_OPS_PRIMITIVES_CPU_THREADS_H_
#define LOCKSTEP_OPS_PRIMITIVES_CPU_THREADS_H_

#include <omp.h>

#include <cstdint>

#include "ops/primitives/arguments.h"

namespace lockstep::cpu {

// How many threads are worth using for `work` simple operations. Waking a thread costs about as
// much as 16,000 operations.
LOCKSTEP_INLINE int ThreadsFor(int64_t work) {
  const int64_t useful = work / 16384;
  const int available = omp_in_parallel() != 0 ? 1 : omp_get_max_threads();
  return useful >= available ? available : static_cast<int>(useful > 1 ? useful : 1);
}

// Prefetches a cache line for writing. Unlike a plain prefetch, this takes the line from other
// cores' caches ahead of time.
LOCKSTEP_INLINE void PrefetchToWrite(const void* address) {
  asm("prefetchw (%0)" : : "r"(address));
}

// Calls body(begin, end) on one equal share of [0, count) for each thread.
template <typename Body>
void ForEachShare(int64_t count, int threads, const Body& body) {
  if (threads == 1) return body(0, count);
#pragma omp parallel num_threads(threads)
  {
    const int64_t thread = omp_get_thread_num();
    const int64_t team = omp_get_num_threads();
    body(count * thread / team, count * (thread + 1) / team);
  }
}

}  // namespace lockstep::cpu

#endif  // LOCKSTEP_OPS_PRIMITIVES_CPU_THREADS_H_
