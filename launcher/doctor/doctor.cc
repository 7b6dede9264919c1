#include "launcher/doctor/doctor.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "comm/group/plain_collectives.h"
#include "comm/transport/mpi/mpi_world.h"
#include "launcher/doctor/inventory.h"
#include "launcher/doctor/networks.h"
#include "ops/base/stopwatch.h"
#include "ops/device/cpu_target.h"
#include "runtime/world/host.h"
#include "runtime/world/world.h"

namespace lockstep {
namespace {

std::vector<Finding> FindAll() {
  constexpr const char* kCpuTargets[] = {"SSE2", "AVX2", "AVX-512"};
  const std::string mpirun = MpirunPath();
  std::vector<Finding> all = {
      {"CPU", absl::StrFormat("%d usable cores, %s, %.1f GiB", UsableCores(),
                              kCpuTargets[static_cast<int>(ActiveCpuTarget())],
                              static_cast<double>(UsableMemoryBytes()) * 0x1p-30)},
      {"MPI", MpiVersion()},
      {"mpirun", access(mpirun.c_str(), X_OK) == 0 ? mpirun : "",
       absl::StrCat("Several ranks need ", mpirun,
                    ". Install that MPI whole, or build with another MPI_HOME.")}};
  std::ranges::copy(FindCpuLibraries(), std::back_inserter(all));
  std::ranges::copy(FindNvidiaParts(), std::back_inserter(all));
  const bool has_nccl = !std::ranges::find(all, "NCCL", &Finding::name)->found.empty();
  const NetworkFacts network = {
      .ports = FindRdmaPorts(),
      .settings = ReadNetworkSettings(),
      .has_nccl = has_nccl,
      .ucx_failure = FamilyOfMpi() == MpiFamily::kMpich ? std::nullopt : LoadUcxVerbsModule()};
  std::ranges::copy(DescribeNetworks(network), std::back_inserter(all));
  return all;
}

void CheckAllReduce(const World& world) {
  constexpr int64_t kElements = 1 << 18;
  const Tensor sum = Tensor::Full({kElements}, world.rank() + 1, {DType::kFloat64, world.device()});
  const Stopwatch stopwatch;
  world.communicator().AllReduce(sum);
  const std::vector<double> values = sum.ToVector<double>();
  const double seconds = stopwatch.seconds();
  const int64_t wrong =
      kElements - std::ranges::count(values, (world.size() + 1.0) * world.size() / 2);
  if (wrong > 0) {
    throw Failure("the all-reduce gave ", wrong,
                  " wrong sums. Check that all hosts have the same MPI and NCCL");
  }
  world.communicator().Barrier();
  world.Print(
      absl::StrFormat("all-reduce: ok, 2 MiB in %.1f ms; %s", seconds * 1000, world.description()));
}

}  // namespace

std::string DescribeThisHost() {
  std::string text = absl::StrCat("host ", HostName());
  std::set<std::string> advice;
  std::string warnings;
  for (const Finding& finding : FindAll()) {
    absl::StrAppendFormat(&text, "\n  %-13s %s", finding.name,
                          finding.found.empty() ? "not found" : finding.found);
    if (finding.found.empty() && !finding.advice.empty()) advice.insert(finding.advice);
    if (!finding.warning.empty()) absl::StrAppend(&warnings, "\nwarning: ", finding.warning);
  }
  for (const std::string& line : advice) absl::StrAppend(&text, "\n  ", line);
  return text + warnings;
}

void RunDoctor(Communicator& communicator) {
  // The hosts are described first, so that they are on the screen if NCCL then fails to start.
  const World on_cpus(communicator, {.device = Device::kCpu});
  const bool leads_host = communicator.rank() == communicator.host();
  for (const std::string& host :
       AllGatherText(communicator, leads_host ? DescribeThisHost() : "")) {
    if (!host.empty()) on_cpus.Print(host);
  }
  CheckAllReduce(World(communicator));
}

}  // namespace lockstep
