#include "launcher/doctor/networks.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace lockstep {
namespace {

const char* LinkOf(const RdmaPort& port) { return port.is_roce ? "RoCE" : "InfiniBand"; }

std::string ListPorts(const std::vector<RdmaPort>& ports) {
  return absl::StrJoin(ports, ", ", [](std::string* text, const RdmaPort& port) {
    absl::StrAppend(text, LinkOf(port), " ", port.device, ":", port.number);
  });
}

Finding DescribeRoute(const std::string& library, const Route& route, const NetworkFacts& facts) {
  Finding finding = {library + " network", route.ports.empty() ? "TCP" : ListPorts(route.ports)};
  if (!route.obstacle.empty()) {
    finding.warning = absl::StrCat(library, " cannot use this host's ", LinkOf(facts.ports.front()),
                                   ": ", route.obstacle, ".");
  }
  return finding;
}

Finding DescribeNccl(const NetworkFacts& facts) {
  const std::string chosen = ValueOf(facts.settings, "NCCL_NET");
  const bool is_built_in = chosen.empty() || absl::EqualsIgnoreCase(chosen, "IB") ||
                           absl::EqualsIgnoreCase(chosen, "Socket");
  if (!is_built_in) return {"NCCL network", "the plug-in " + chosen};
  return DescribeRoute("NCCL", NcclRoute(facts.ports, facts.settings), facts);
}

Finding DescribeMpi(const NetworkFacts& facts) {
  if (!facts.ucx_failure) return {"MPI network", "as the site's MPI is set up"};
  return DescribeRoute("MPI", OpenMpiRoute(facts.ports, facts.settings, *facts.ucx_failure), facts);
}

}  // namespace

std::vector<Finding> DescribeNetworks(const NetworkFacts& facts) {
  std::vector<Finding> findings = {
      {"RDMA ports", facts.ports.empty() ? "none active" : ListPorts(facts.ports)}};
  if (facts.has_nccl) findings.push_back(DescribeNccl(facts));
  findings.push_back(DescribeMpi(facts));
  return findings;
}

}  // namespace lockstep
