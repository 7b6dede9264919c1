#include "launcher/spawn/hosts.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ops/base/error.h"
#include "runtime/ingest/text/line_reader.h"

namespace lockstep {
namespace {

constexpr size_t kMostHosts = 4096;

// The name goes into an ssh command, where anything else could be an option or shell syntax.
bool IsHostName(std::string_view name) {
  return absl::ascii_isalnum(name.front()) && std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains(".-_@", c);
         });
}

void AddHost(std::string_view where, std::string_view entry, int slots, std::vector<Host>& hosts) {
  const std::vector<std::string_view> words =
      absl::StrSplit(entry, absl::ByAnyChar(" \t:="), absl::SkipEmpty());
  if (words.empty()) return;
  if (!IsHostName(words[0])) throw BadInput(where, ": ", Quoted(words[0]), " is not a host's name");
  // Open MPI's hostfiles may also have max_slots, which matters only to oversubscription.
  const bool has_most = words.size() == 5 && absl::StartsWithIgnoreCase(words[3], "max");
  const bool is_keyed =
      (words.size() == 3 || has_most) && absl::EqualsIgnoreCase(words[1], "slots");
  const bool is_read = words.size() == 1 || ((words.size() == 2 || is_keyed) &&
                                             absl::SimpleAtoi(words[is_keyed ? 2 : 1], &slots));
  if (!is_read || slots < 1) {
    throw BadInput(where, ": ", Quoted(entry),
                   " is not NAME, NAME:SLOTS or NAME slots=SLOTS, with at least one slot");
  }
  auto host = std::ranges::find(hosts, words[0], &Host::name);
  if (host == hosts.end()) host = hosts.insert(host, {std::string(words[0]), 0});
  if (slots > kMostRanksOnAHost - host->slots || hosts.size() > kMostHosts) {
    throw BadInput(where, ": the limits are ", kMostHosts, " hosts and ", kMostRanksOnAHost,
                   " slots on each");
  }
  host->slots += slots;
}

}  // namespace

std::vector<Host> ParseHosts(std::string_view list, int default_slots) {
  std::vector<Host> hosts;
  for (const std::string_view entry : absl::StrSplit(list, ','))
    AddHost("--hosts", entry, default_slots, hosts);
  if (hosts.empty()) throw BadInput("--hosts names no host");
  return hosts;
}

std::vector<Host> ReadHostfile(const std::filesystem::path& path, int default_slots) {
  std::vector<Host> hosts;
  LineReader reader(path);
  while (const std::optional<std::string_view> line = reader.Next())
    AddHost(reader.Where(), line->substr(0, line->find('#')), default_slots, hosts);
  if (hosts.empty()) throw BadInput(path.string(), ": it names no host");
  return hosts;
}

int SlotsOf(const std::vector<Host>& hosts) {
  int slots = 0;
  for (const Host& host : hosts) slots += host.slots;
  return slots;
}

}  // namespace lockstep
