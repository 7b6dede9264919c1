#ifndef LOCKSTEP_LAUNCHER_DOCTOR_DOCTOR_H_
#define LOCKSTEP_LAUNCHER_DOCTOR_DOCTOR_H_

#include <string>

#include "comm/group/communicator.h"

namespace lockstep {

// A line for each of this host's devices and libraries, and how to mend what is missing.
std::string DescribeThisHost();

// Prints that for each host, and then checks an all-reduce over all ranks.
void RunDoctor(Communicator& communicator);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_DOCTOR_DOCTOR_H_
