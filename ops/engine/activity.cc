#include "ops/engine/activity.h"

#include <atomic>

namespace lockstep {
namespace {

Activity totals;

}  // namespace

void CountOne(int64_t Activity::* kind) {
  std::atomic_ref(totals.*kind).fetch_add(1, std::memory_order_relaxed);
}

Activity ActivitySoFar() {
  return {std::atomic_ref(totals.launches), std::atomic_ref(totals.host_reads),
          std::atomic_ref(totals.allocations)};
}

}  // namespace lockstep
