#ifndef LOCKSTEP_COMM_TRANSPORT_MEMBERSHIP_H_
#define LOCKSTEP_COMM_TRANSPORT_MEMBERSHIP_H_

#include <string>
#include <vector>

namespace lockstep {

struct Membership {
  int rank = 0;
  int size = 1;
  // The lowest rank on this rank's host.
  int host = 0;
  // The name of each rank's host, for error messages.
  std::vector<std::string> host_names;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_TRANSPORT_MEMBERSHIP_H_
