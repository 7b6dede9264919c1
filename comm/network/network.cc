#include "comm/network/network.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace lockstep {
namespace {

// Adds a NAME=VALUE line to `settings`, unless the name has a value already.
void AddAssignment(std::string_view line, NetworkSettings& settings) {
  const size_t equals = line.find('=');
  if (equals == std::string_view::npos) return;
  settings.emplace(line.substr(0, equals), line.substr(equals + 1));
}

// The route over those `ports` that can be opened and that the list in variable `name` allows.
Route RouteOver(const std::vector<RdmaPort>& ports, const NetworkSettings& settings,
                const std::string& name, bool (*allows)(std::string_view, const RdmaPort&)) {
  const std::string list = ValueOf(settings, name);
  Route route;
  std::string obstacle = absl::StrCat(name, "=", list, " leaves out every active port");
  for (const RdmaPort& port : ports) {
    if (!allows(list, port)) continue;
    if (port.obstacle.empty()) route.ports.push_back(port);
    obstacle = port.obstacle;
  }
  if (route.ports.empty() && !ports.empty()) route.obstacle = obstacle;
  return route;
}

Route TurnedOffBy(const std::string& name, const NetworkSettings& settings) {
  return {.obstacle = absl::StrCat(name, "=", ValueOf(settings, name), " turns it off")};
}

// NCCL_IB_HCA lists prefixes, each with an optional :port. A leading ^ excludes them, and = after
// that makes them whole names.
bool NcclAllows(std::string_view list, const RdmaPort& port) {
  const bool excludes = absl::ConsumePrefix(&list, "^");
  const bool is_exact = absl::ConsumePrefix(&list, "=");
  const auto matches = [&](std::string_view entry) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(entry, ':');
    return (is_exact ? port.device == parts.first : port.device.starts_with(parts.first)) &&
           (parts.second.empty() || parts.second == absl::StrCat(port.number));
  };
  const std::vector<std::string_view> entries = absl::StrSplit(list, ',', absl::SkipEmpty());
  return (entries.empty() || std::ranges::any_of(entries, matches)) != excludes;
}

// Whether a selection list of UCX's or Open MPI's allows one of `names`. The list holds patterns,
// and a leading ^ excludes them.
bool ListAllows(std::string_view list, const std::vector<std::string>& names) {
  if (list.empty() || list == "all") return true;
  const bool excludes = absl::ConsumePrefix(&list, "^");
  for (const std::string_view pattern : absl::StrSplit(list, ',')) {
    for (const std::string& name : names) {
      if (fnmatch(std::string(pattern).c_str(), name.c_str(), 0) == 0) return !excludes;
    }
  }
  return excludes;
}

bool UcxAllows(std::string_view list, const RdmaPort& port) {
  return ListAllows(list, {absl::StrCat(port.device, ":", port.number)});
}

bool UcxHasVerbsTransport(std::string_view list) {
  // Only ^ib excludes all verbs transports. Excluding a single one leaves the rest.
  if (list.starts_with('^')) return ListAllows(list, {"ib"});
  return ListAllows(list, {"ib", "rc", "rc_v", "rc_verbs", "rc_x", "rc_mlx5", "ud", "ud_v",
                           "ud_verbs", "ud_x", "ud_mlx5", "dc", "dc_x", "dc_mlx5"});
}

}  // namespace

std::string ValueOf(const NetworkSettings& settings, const std::string& name) {
  const auto found = settings.find(name);
  return found == settings.end() ? "" : found->second;
}

NetworkSettings ReadNetworkSettings(const std::filesystem::path& site_file) {
  NetworkSettings settings;
  for (char** entry = environ; *entry != nullptr; ++entry) AddAssignment(*entry, settings);
  std::filesystem::path user_file = ValueOf(settings, "NCCL_CONF_FILE");
  if (user_file.empty()) user_file = ValueOf(settings, "HOME") + "/.nccl.conf";
  for (const std::filesystem::path& file : {user_file, site_file}) {
    std::ifstream stream(file);
    for (std::string line; std::getline(stream, line);) {
      if (line.starts_with("NCCL_")) AddAssignment(absl::StripSuffix(line, "\r"), settings);
    }
  }
  return settings;
}

Route NcclRoute(const std::vector<RdmaPort>& ports, const NetworkSettings& settings) {
  if (ports.empty()) return {};
  if (std::strtoll(ValueOf(settings, "NCCL_IB_DISABLE").c_str(), nullptr, 0) != 0)
    return TurnedOffBy("NCCL_IB_DISABLE", settings);
  if (absl::EqualsIgnoreCase(ValueOf(settings, "NCCL_NET"), "Socket"))
    return TurnedOffBy("NCCL_NET", settings);
  return RouteOver(ports, settings, "NCCL_IB_HCA", NcclAllows);
}

Route OpenMpiRoute(const std::vector<RdmaPort>& ports, const NetworkSettings& settings,
                   const std::string& ucx_failure) {
  if (ports.empty()) return {};
  // The launcher sets btl and pml for a job on one host. A job on several would get neither.
  const std::string btl = ValueOf(settings, "OMPI_MCA_btl");
  const bool is_for_one_host = btl == "self,sm" || btl == "self,vader";
  const std::string pml = is_for_one_host ? "" : ValueOf(settings, "OMPI_MCA_pml");
  if (!ListAllows(pml, {"ucx"})) return TurnedOffBy("OMPI_MCA_pml", settings);
  if (!UcxHasVerbsTransport(ValueOf(settings, "UCX_TLS"))) return TurnedOffBy("UCX_TLS", settings);
  Route route = RouteOver(ports, settings, "UCX_NET_DEVICES", UcxAllows);
  if (route.ports.empty()) return route;
  if (!ucx_failure.empty()) {
    return {.obstacle = absl::StrCat(ucx_failure,
                                     ". Upgrade rdma-core, or build with the site's MPI_HOME")};
  }
  const auto is_mellanox = [](const RdmaPort& port) { return port.driver.starts_with("mlx"); };
  if (pml != "ucx" && std::ranges::none_of(route.ports, is_mellanox))
    return {.obstacle = "Open MPI prefers UCX only on Mellanox's adapters. Set OMPI_MCA_pml=ucx"};
  return route;
}

bool NcclCanUseRdma() { return !NcclRoute(FindRdmaPorts(), ReadNetworkSettings()).ports.empty(); }

}  // namespace lockstep
