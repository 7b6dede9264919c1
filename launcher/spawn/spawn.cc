#include "launcher/spawn/spawn.h"

#include <sysexits.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <random>

#include "absl/strings/str_cat.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/supervisor.h"
#include "runtime/train/host.h"

namespace lockstep {
namespace {

void Say(const std::string& message) {
  if (!message.empty()) std::cerr << absl::StrCat("lockstep: ", message, "\n");
}

}  // namespace

int SpawnRanks(const Launch& launch) {
  std::vector<int> stops = {SIGINT, SIGTERM, SIGUSR1};
  if (!IsIgnored(SIGHUP)) stops.push_back(SIGHUP);
  const SignalQueue stop_signals(stops);
  std::random_device random;
  setenv(Attempt::kLaunchVariable, absl::StrCat(random(), "-", random()).c_str(), 1);

  for (int restarts = 0;;) {
    setenv(Attempt::kRestartsVariable, absl::StrCat(restarts).c_str(), 1);
    const Ending ending = Supervise(launch, stop_signals);
    Say(ending.message);
    if (!ending.may_restart || restarts == launch.max_restarts) return ending.status;

    // The pause doubles, so that an outage does not use up the restarts at once.
    const int pause_ms = std::min(250 << std::min(restarts, 7), 30'000);
    Say(absl::StrCat("restart ", ++restarts, " of at most ", launch.max_restarts));
    if (stop_signals.Next(pause_ms) != 0)
      return launch.program == RankProgram::kTrainer ? EX_TEMPFAIL : 1;
  }
}

}  // namespace lockstep
