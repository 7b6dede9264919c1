#ifndef LOCKSTEP_OPS_PRIMITIVES_CPU_HOST_LOOP_H_
#define LOCKSTEP_OPS_PRIMITIVES_CPU_HOST_LOOP_H_

#include <cstdint>
#include <exception>
#include <vector>

#include "ops/primitives/cpu/threads.h"

namespace lockstep::cpu {

// ForEachShare for a body that may throw, on as many threads as `cost` for each element is worth.
// The error of the earliest share that failed reaches the caller.
template <typename Body>
void ForEachShareOnHost(int64_t count, int64_t cost, const Body& body) {
  const int threads = count > 1 ? ThreadsFor(count * cost) : 1;
  if (threads == 1) return body(0, count);
  std::vector<std::exception_ptr> errors(threads);
  ForEachShare(count, threads, [&](int64_t begin, int64_t end) {
    try {
      body(begin, end);
    } catch (...) {
      errors[omp_get_thread_num()] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace lockstep::cpu

#endif  // LOCKSTEP_OPS_PRIMITIVES_CPU_HOST_LOOP_H_
