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
  // The result of LoadUcxVerbsModule, or nullopt unless the MPI is an Open MPI linked to UCX.
  std::optional<std::string> ucx_failure;
};

// Lists the host's active RDMA ports and the network that NCCL and MPI each use between hosts, with
// a warning if a library falls back to TCP despite such ports.
std::vector<Finding> DescribeNetworks(const NetworkFacts& facts);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_DOCTOR_NETWORKS_H_
