#ifndef LOCKSTEP_OPS_BASE_ENVIRONMENT_H_
#define LOCKSTEP_OPS_BASE_ENVIRONMENT_H_

#include <string_view>

namespace lockstep {

// setenv for a process that has other threads, such as MPI's or the CUDA driver's. setenv may free
// the list of variables while one of them is in getenv, so this leaves the old list as it is.
void SetVariableBesideThreads(std::string_view name, std::string_view value);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_BASE_ENVIRONMENT_H_
