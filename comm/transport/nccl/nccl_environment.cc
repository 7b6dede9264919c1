#include "comm/transport/nccl/nccl_environment.h"

#include <filesystem>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "comm/network/network.h"
#include "ops/base/environment.h"

namespace lockstep {

void SetNcclEnvironment(int host, const GpuSeat& seat) {
  // A variable would override NCCL's configuration files, so those count as the user's choice too.
  const NetworkSettings given = ReadNetworkSettings();
  const auto set_default = [&](const char* name, const char* value) {
    if (!given.contains(name)) SetVariableBesideThreads(name, value);
  };
  if (seat.turn.has_value()) {
    // NCCL refuses two ranks on one GPU of one host, so those of each turn pose as a host.
    SetVariableBesideThreads("NCCL_HOSTID", absl::StrCat("lockstep-", host, "-", *seat.turn));
    if (seat.job_has_one_host) set_default("NCCL_SOCKET_IFNAME", "lo");
  }
  // Sums inside an NVLink switch may differ in their bits from one run to the next.
  set_default("NCCL_NVLS_ENABLE", "0");

  // NCCL would log among the results on standard output.
  const auto level = given.find("NCCL_DEBUG");
  if (level == given.end() || given.contains("NCCL_DEBUG_FILE")) return;
  // NCCL empties the file that it opens, which must not happen to one that holds standard error.
  const bool is_file = std::filesystem::is_regular_file("/dev/stderr");
  set_default("NCCL_DEBUG_FILE", is_file ? "nccl-%h-%p.log" : "/dev/stderr");
  // NCCL heeds NCCL_DEBUG_FILE only above the level VERSION. WARN prints the version too.
  if (absl::EqualsIgnoreCase(level->second, "VERSION"))
    SetVariableBesideThreads("NCCL_DEBUG", "WARN");
}

}  // namespace lockstep
