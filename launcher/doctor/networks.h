#ifndef LOCKSTEP_LAUNCHER_DOCTOR_NETWORKS_H_
#define LOCKSTEP_LAUNCHER_DOCTOR_NETWORKS_H_

#include <optional>
#include <string>
#include <vector>

#include "comm/network/network.h"
#include "launcher/doctor/inventory.h"

namespace lockstep {

struct NetworkFacts {
  std::vector<RdmaPort> ports;
  NetworkSettings settings;
  bool has_nccl = false;
  // LoadUcxVerbsModule's, or nothing unless the MPI is an Open MPI that is linked to UCX.
  std::optional<std::string> ucx_failure;
};

// The host's active ports, and the network that NCCL and MPI each take between hosts, with a
// warning if that is TCP although there are such ports.
std::vector<Finding> DescribeNetworks(const NetworkFacts& facts);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_DOCTOR_NETWORKS_H_
