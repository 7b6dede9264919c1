#ifndef LOCKSTEP_LAUNCHER_SPAWN_HOSTS_H_
#define LOCKSTEP_LAUNCHER_SPAWN_HOSTS_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

constexpr int kMostRanksOnAHost = 1024;

struct Host {
  std::string name;
  int slots;

  bool operator==(const Host&) const = default;
};

// Parses a list such as "a:8,b:8". A host with no number gets `default_slots`, and one that is
// named twice gets the sum.
std::vector<Host> ParseHosts(std::string_view list, int default_slots);

// Reads hosts from a file with lines of "a slots=8", "a:8" or "a", and # comments. Slots are
// counted as in ParseHosts.
std::vector<Host> ReadHostfile(const std::filesystem::path& path, int default_slots);

int SlotsOf(const std::vector<Host>& hosts);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_HOSTS_H_
