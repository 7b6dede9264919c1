#include "ops/primitives/fixed_order.h"

#include <omp.h>

#include <utility>

namespace lockstep::internal {
namespace {

thread_local int threads_outside = 0;

}  // namespace

FixedOrderScope::FixedOrderScope(bool is_on) : is_outermost_(is_on && !IsOpen()) {
  if (!is_outermost_) return;
  threads_outside = omp_get_max_threads();
  omp_set_num_threads(1);
}

FixedOrderScope::~FixedOrderScope() {
  if (is_outermost_) omp_set_num_threads(std::exchange(threads_outside, 0));
}

int FixedOrderScope::threads() { return threads_outside; }

}  // namespace lockstep::internal
