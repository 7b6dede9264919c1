// What a test may ask of the simulated device. docs/simulator.md says what the device checks, and
// names the variables that set it up for a whole process.

#ifndef LOCKSTEP_TESTS_SIMULATOR_SIMULATOR_H_
#define LOCKSTEP_TESTS_SIMULATOR_SIMULATOR_H_

#include <cstddef>
#include <cstdint>

namespace lockstep::simulator {

struct Counts {
  // Kernels, copies and fills that a GPU would run, those inside graphs and libraries included.
  int64_t operations = 0;
  // Calls in which the host waits for work that it has not waited for before.
  int64_t waits = 0;
  // NCCL's collectives. A group of calls counts once.
  int64_t gpu_collectives = 0;
  // MPI's collectives. A batch of point-to-point messages counts once.
  int64_t host_collectives = 0;

  Counts operator-(const Counts& earlier) const {
    return {operations - earlier.operations, waits - earlier.waits,
            gpu_collectives - earlier.gpu_collectives, host_collectives - earlier.host_collectives};
  }
};

// This process's counts since it started, over all threads.
Counts CountsSoFar();

// Makes the next operation hit an illegal address (InjectFault) or never end (InjectHang). Neither
// can be undone.
void InjectFault();
void InjectHang();

// Takes all but `bytes` of the current device's free memory, as another process might. SIZE_MAX
// gives it back.
void LeaveFreeMemory(size_t bytes);

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_SIMULATOR_H_
