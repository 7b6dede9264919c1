#ifndef LOCKSTEP_TESTS_SIMULATOR_SETTINGS_H_
#define LOCKSTEP_TESTS_SIMULATOR_SETTINGS_H_

#include <cstdint>
#include <string_view>
#include <vector>

namespace lockstep::simulator {

// The number that the environment variable LOCKSTEP_SIMULATOR_<name> had when the process started,
// or `otherwise` if it was not set.
int64_t Setting(std::string_view name, int64_t otherwise);

// For each device that CUDA_VISIBLE_DEVICES lets this process see, its number on the host.
const std::vector<int>& VisibleDevices();

// Tells the developer why a call failed, since CUDA's error codes say little.
void Explain(std::string_view cause);

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_SETTINGS_H_
