// Foretells the network that NCCL and MPI will take between hosts, by the rules that they follow.
#ifndef LOCKSTEP_COMM_NETWORK_NETWORK_H_
#define LOCKSTEP_COMM_NETWORK_NETWORK_H_

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "comm/network/rdma.h"

namespace lockstep {

// Variables by name, such as NCCL_IB_HCA.
using NetworkSettings = std::map<std::string, std::string>;

// Empty if it is not set.
std::string ValueOf(const NetworkSettings& settings, const std::string& name);

struct Route {
  // With none, it is TCP.
  std::vector<RdmaPort> ports;
  // Why it is TCP although the host has active ports.
  std::string obstacle;
};

// This process's variables, and below them those of NCCL's files: the user's, then `site_file`.
NetworkSettings ReadNetworkSettings(const std::filesystem::path& site_file = "/etc/nccl.conf");

// That of NCCL's own transports. A network plug-in may take another.
Route NcclRoute(const std::vector<RdmaPort>& ports, const NetworkSettings& settings);

// That of Open MPI, which reaches the ports through UCX. `ucx_failure` is LoadUcxVerbsModule's.
Route OpenMpiRoute(const std::vector<RdmaPort>& ports, const NetworkSettings& settings,
                   const std::string& ucx_failure);

// Whether this host has an active InfiniBand or RoCE port that NCCL can open through the system's
// libibverbs, and that NCCL_IB_DISABLE, NCCL_NET and NCCL_IB_HCA leave to it.
bool NcclCanUseRdma();

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_NETWORK_NETWORK_H_
