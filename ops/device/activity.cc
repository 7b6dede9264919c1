#include "ops/device/activity.h"

#include <atomic>

namespace lockstep {
namespace {

Activity totals;
std::atomic<int64_t> pending_calls = 0;
std::atomic<int64_t> finished_calls = 0;

}  // namespace

void CountOne(int64_t Activity::* kind) {
  std::atomic_ref(totals.*kind).fetch_add(1, std::memory_order_relaxed);
}

Activity ActivitySoFar() {
  return {std::atomic_ref(totals.launches), std::atomic_ref(totals.host_reads),
          std::atomic_ref(totals.allocations)};
}

GpuCall::GpuCall() { ++pending_calls; }

GpuCall::~GpuCall() {
  ++finished_calls;
  --pending_calls;
}

int64_t GpuCall::pending() { return pending_calls; }

int64_t GpuCall::finished() { return finished_calls; }

}  // namespace lockstep
