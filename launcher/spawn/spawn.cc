#include "launcher/spawn/spawn.h"

#include <sysexits.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "launcher/spawn/elastic_hosts.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/supervisor.h"
#include "runtime/checkpoint/checkpoint_folder.h"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

// Names the newest checkpoint. Returns "" if rank 0 ran on another host, whose disk this one may
// not see.
std::string DescribeSavedWork(const Launch& launch, const Ending& ending) {
  const bool is_here =
      ending.first_host.empty() ? launch.hosts.empty() : ending.first_host == HostName();
  if (launch.run_folder.empty() || !is_here) return "";
  const std::vector<std::filesystem::path> saved =
      ListCheckpoints(RunPaths{launch.run_folder}.checkpoints());
  if (saved.empty()) return launch.run_folder.lexically_normal().string() + " has no checkpoint";
  return "the newest checkpoint is " + saved.front().lexically_normal().string();
}

}  // namespace

int SpawnRanks(Launch launch) {
  std::vector<int> stops = {SIGINT, SIGTERM, SIGUSR1};
  if (!IsIgnored(SIGHUP)) stops.push_back(SIGHUP);
  const SignalQueue stop_signals(stops);
  std::random_device random;
  setenv(Attempt::kLaunchVariable, absl::StrCat(random(), "-", random()).c_str(), 1);

  const auto say = [&](const std::string& message, bool is_stopping) {
    if (!message.empty())
      WriteLog(absl::StrCat("lockstep: ", message, "\n"), stop_signals, is_stopping);
  };

  if (launch.hosts.empty() && std::exchange(launch.elastic.min_ranks, 0) > 0)
    say("note: with no --hosts or --hostfile, --min-ranks has no host to leave out", false);
  // What a probe says as a signal ends it is no news of the hosts.
  std::vector<std::string> news;
  ElasticHosts elastic(
      launch,
      [&](const std::vector<Host>& hosts) { return ProbeHosts(hosts, launch, stop_signals); },
      [&](const std::string& message) { news.push_back(message); });

  for (int restarts = 0;;) {
    setenv(Attempt::kRestartsVariable, absl::StrCat(restarts).c_str(), 1);
    const Ending ending = Supervise(launch, stop_signals);
    say(ending.message, ending.was_stopped);
    if (ending.was_stopped) say(DescribeSavedWork(launch, ending), true);
    if (!ending.may_restart) return ending.status;
    elastic.NoteFailure(ending);

    for (bool has_hosts = false; !has_hosts;) {
      if (restarts == launch.max_restarts) {
        if (restarts > 0) say("giving up, with no restart left", false);
        return ending.status;
      }
      // The pause doubles, so that an outage does not use up the restarts at once.
      const int pause_ms = std::min(250 << std::min(restarts, 7), 30'000);
      say(absl::StrCat("restart ", ++restarts, " of at most ", launch.max_restarts), false);
      int signal = stop_signals.Next(pause_ms);
      has_hosts = signal != 0 || launch.elastic.min_ranks == 0 || elastic.Choose(launch);
      if (signal == 0) signal = stop_signals.Next();
      if (signal != 0) {
        say(absl::StrCat("stopped by ", NameOfSignal(signal), " before that restart"), true);
        say(DescribeSavedWork(launch, ending), true);
        return launch.program == RankProgram::kTrainer ? EX_TEMPFAIL : 1;
      }
      for (const std::string& message : std::exchange(news, {})) say(message, false);
    }
    if (launch.elastic.min_ranks > 0)
      setenv(Attempt::kFirstHostVariable, elastic.first_host().c_str(), 1);
  }
}

}  // namespace lockstep
