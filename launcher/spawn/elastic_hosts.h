#ifndef LOCKSTEP_LAUNCHER_SPAWN_ELASTIC_HOSTS_H_
#define LOCKSTEP_LAUNCHER_SPAWN_ELASTIC_HOSTS_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "launcher/spawn/job_status.h"
#include "launcher/spawn/process.h"
#include "launcher/spawn/spawn.h"

namespace lockstep {

// Chooses the hosts for each restart of a job that has --min-ranks.
class ElasticHosts {
 public:
  struct Answer {
    // The host's name as it gives it itself.
    std::string name;
    bool sees_run = false;
  };
  // It has those hosts that can start a rank.
  using Answers = std::map<std::string, Answer>;
  using Probe = std::function<Answers(const std::vector<Host>&)>;
  using Say = std::function<void(const std::string&)>;

  ElasticHosts(const Launch& first, Probe probe, Say say)
      : first_(first), listed_(first.hosts), probe_(std::move(probe)), say_(std::move(say)) {}

  void NoteFailure(const Ending& ending);
  // Sets the hosts and ranks of `next`. Returns false if too few are left.
  bool Choose(Launch& next);

  // The host on which rank 0 last ran, or nothing.
  const std::string& first_host() const { return first_host_; }

 private:
  void ReadHostsAgain();
  void LeaveOutFailing(const Answers& answers, std::vector<Host>& hosts);

  const Launch first_;
  std::vector<Host> listed_;
  const Probe probe_;
  const Say say_;
  std::string first_host_;
  // How many attempts each host has been to blame for.
  std::map<std::string, int> failures_;
};

// Tries to start a rank on each host, side by side. It gives up once a stop signal is waiting.
ElasticHosts::Answers ProbeHosts(const std::vector<Host>& hosts, const Launch& launch,
                                 const SignalQueue& stop_signals);

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_ELASTIC_HOSTS_H_
