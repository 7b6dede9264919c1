// Predicts which network NCCL and MPI will use between hosts, by applying their own rules.
#ifndef LOCKSTEP_COMM_NETWORK_NETWORK_H_
#define LOCKSTEP_COMM_NETWORK_NETWORK_H_

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "comm/network/rdma.h"

namespace lockstep {

// The values of environment variables such as NCCL_IB_HCA, by name.
using NetworkSettings = std::map<std::string, std::string>;

// The value of variable `name`, or an empty string if it is not set.
std::string ValueOf(const NetworkSettings& settings, const std::string& name);

// The network that a library will use between hosts.
struct Route {
  // The RDMA ports that the library will use. If there are none, it uses TCP.
  std::vector<RdmaPort> ports;
  // Why the library uses TCP although the host has active RDMA ports. Otherwise empty.
  std::string obstacle;
};

// Reads this process's environment, then the user's NCCL configuration file, then `site_file`. The
// first value found for a name wins.
NetworkSettings ReadNetworkSettings(const std::filesystem::path& site_file = "/etc/nccl.conf");

// The network that NCCL's built-in transports will use. A network plug-in may use another.
Route NcclRoute(const std::vector<RdmaPort>& ports, const NetworkSettings& settings);

// The network that Open MPI will use. It reaches RDMA ports through UCX, and `ucx_failure` is the
// error that LoadUcxVerbsModule returned.
Route OpenMpiRoute(const std::vector<RdmaPort>& ports, const NetworkSettings& settings,
                   const std::string& ucx_failure);

// Whether this host has an active InfiniBand or RoCE port that NCCL can open through the system's
// libibverbs, and that NCCL_IB_DISABLE, NCCL_NET and NCCL_IB_HCA leave to it.
bool NcclCanUseRdma();

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_NETWORK_NETWORK_H_
