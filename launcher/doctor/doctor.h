#ifndef LOCKSTEP_LAUNCHER_DOCTOR_DOCTOR_H_
#define LOCKSTEP_LAUNCHER_DOCTOR_DOCTOR_H_

#include <string>

#include "comm/group/communicator.h"

namespace lockstep {

// Returns a line for each of this host's devices and libraries, with advice on what is missing.
std::string DescribeThisHost();

// Runs `lockstep doctor`: describes each host, and then checks an all-reduce over all ranks.
void RunDoctor(Communicator& communicator);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_DOCTOR_DOCTOR_H_
