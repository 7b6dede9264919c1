// This host's InfiniBand and RoCE ports, and which of them a process can open.
#ifndef LOCKSTEP_COMM_NETWORK_RDMA_H_
#define LOCKSTEP_COMM_NETWORK_RDMA_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

struct RdmaPort {
  // The kernel's name for the adapter, such as mlx5_0.
  std::string device;
  int number = 0;
  // Whether the port's link layer is Ethernet (RoCE) and not InfiniBand.
  bool is_roce = false;
  // The kernel's module for the adapter, such as mlx5_core.
  std::string driver;
  // Why this process cannot use the port, and what to do about it. Empty if it can.
  std::string obstacle;
};

// The active ports that the kernel lists under `sysfs`, in order of name. Each adapter is opened
// through `verbs_library`, which is loaded only if there is a port, and then stays loaded.
std::vector<RdmaPort> FindRdmaPorts(const std::filesystem::path& sysfs = "/sys",
                                    const std::string& verbs_library = "libibverbs.so.1");

// Loads the InfiniBand module of the UCX library that MPI is linked to. Returns the loader's error,
// an empty string on success, or nullopt if MPI is not linked to UCX.
std::optional<std::string> LoadUcxVerbsModule();

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_NETWORK_RDMA_H_
