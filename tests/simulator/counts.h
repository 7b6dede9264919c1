#ifndef LOCKSTEP_TESTS_SIMULATOR_COUNTS_H_
#define LOCKSTEP_TESTS_SIMULATOR_COUNTS_H_

#include "tests/simulator/simulator.h"

namespace lockstep::simulator {

void AddToCount(int64_t Counts::* kind, int64_t amount = 1);

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_COUNTS_H_
