#include "launcher/spawn/elastic_hosts.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <list>

#include "absl/strings/str_split.h"
#include "ops/base/error.h"
#include "runtime/checkpoint/run_folder.h"

namespace lockstep {
namespace {

// One failure may be chance, and a restart with the host costs less than training without it.
constexpr int kFailuresToLeaveOut = 2;
constexpr double kLongestProbeSeconds = 30;
constexpr size_t kMostProbesAtOnce = 32;

std::vector<std::string> ProbeCommand(const Host& host, const Launch& launch) {
  const std::string script =
      launch.run_folder.empty() ? "uname -n" : R"(uname -n; test ! -e "$0" || echo sees the run)";
  return {OwnExecutable(),
          "run",
          "--hosts",
          host.name + ":1",
          "--",
          "sh",
          "-c",
          script,
          RunPaths{launch.run_folder}.metrics()};
}

struct RunningProbe {
  RunningProbe(const Host& host, const Launch& launch)
      : name(host.name), process(StartChild(ProbeCommand(host, launch), [&] {
          const double seconds = std::min(launch.timeout_seconds, kLongestProbeSeconds);
          setenv("LOCKSTEP_TIMEOUT_SECONDS", absl::StrCat(seconds).c_str(), 1);
          output.BecomeWriter(STDOUT_FILENO);
          const int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
          for (const int stream : {STDIN_FILENO, STDERR_FILENO}) dup2(nowhere, stream);
        })) {}

  const std::string name;
  const Pipe output;
  const pid_t process;
};

}  // namespace

ElasticHosts::Answers ProbeHosts(const std::vector<Host>& hosts, const Launch& launch,
                                 const SignalQueue& stop_signals) {
  ElasticHosts::Answers answers;
  std::list<RunningProbe> running;
  for (auto next = hosts.begin(); next != hosts.end() || !running.empty();) {
    for (; next != hosts.end() && running.size() < kMostProbesAtOnce; ++next)
      running.emplace_back(*next, launch);
    if (pollfd stop{stop_signals.descriptor(), POLLIN, 0}; poll(&stop, 1, 50) > 0) {
      for (const RunningProbe& probe : running) kill(probe.process, SIGTERM);
      next = hosts.end();
      usleep(50'000);
    }
    running.remove_if([&](const RunningProbe& probe) {
      int status = 0;
      if (waitpid(probe.process, &status, WNOHANG) == 0) return false;
      if (status != 0) return true;
      const std::pair<std::string, std::string> lines =
          absl::StrSplit(probe.output.Read(1024), '\n');
      answers[probe.name] = {lines.first, !lines.second.empty()};
      return true;
    });
  }
  return answers;
}

void ElasticHosts::NoteFailure(const Ending& ending) {
  if (!ending.first_host.empty()) first_host_ = ending.first_host;
  for (const std::string& host : ending.blamed_hosts) ++failures_[host];
}

void ElasticHosts::ReadHostsAgain() {
  try {
    if (first_.elastic.read_hosts) listed_ = first_.elastic.read_hosts();
  } catch (const Error& error) {
    say_(absl::StrCat("warning: keeping the last list of hosts: ", error.what()));
  }
}

void ElasticHosts::LeaveOutFailing(const Answers& answers, std::vector<Host>& hosts) {
  for (size_t i = hosts.size(); i-- > 0;) {
    const Answer& answer = answers.at(hosts[i].name);
    const int failures = failures_[answer.name];
    const auto has_the_run_too = [&](const Host& other) {
      return other != hosts[i] && answers.at(other.name).sees_run;
    };
    // A host that the job cannot do without gets another try.
    if (failures < kFailuresToLeaveOut ||
        SlotsOf(hosts) - hosts[i].slots < first_.elastic.min_ranks ||
        (answer.name == first_host_ && std::ranges::none_of(hosts, has_the_run_too)))
      continue;
    say_(absl::StrCat("leaving out host ", hosts[i].name, ", which has failed ", failures,
                      " times"));
    hosts.erase(hosts.begin() + static_cast<int64_t>(i));
  }
}

bool ElasticHosts::Choose(Launch& next) {
  ReadHostsAgain();
  const Answers answers = probe_(listed_);
  std::vector<Host> hosts;
  for (const Host& host : listed_) {
    if (answers.contains(host.name)) {
      hosts.push_back(host);
    } else {
      say_(absl::StrCat("leaving out host ", host.name, ", which does not answer"));
    }
  }
  LeaveOutFailing(answers, hosts);
  if (SlotsOf(hosts) < first_.elastic.min_ranks) {
    say_(absl::StrCat("the hosts that answer have ", SlotsOf(hosts), " of the ",
                      first_.elastic.min_ranks, " slots that --min-ranks asks for"));
    return false;
  }
  // The first host has the output folder, which the others need not share.
  std::ranges::stable_sort(hosts, {}, [&](const Host& host) {
    const Answer& answer = answers.at(host.name);
    return answer.name == first_host_ ? 0 : answer.sees_run ? 1 : 2;
  });
  const std::string& intended = first_.hosts.front().name;
  if (first_host_.empty() && !answers.contains(intended) &&
      !answers.at(hosts.front().name).sees_run) {
    say_(absl::StrCat(
        "warning: if host ", intended,
        " holds an earlier run that the others cannot see, this job does not resume it"));
  }
  const int ranks = std::min(SlotsOf(hosts), first_.elastic.max_ranks);
  if (ranks != next.ranks || hosts != next.hosts)
    say_(absl::StrCat("going on with ", ranks, ranks == 1 ? " rank" : " ranks"));
  next.hosts = std::move(hosts);
  next.ranks = ranks;
  return true;
}

}  // namespace lockstep
