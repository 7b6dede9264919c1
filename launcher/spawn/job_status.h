#ifndef LOCKSTEP_LAUNCHER_SPAWN_JOB_STATUS_H_
#define LOCKSTEP_LAUNCHER_SPAWN_JOB_STATUS_H_

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/spawn/spawn.h"

namespace lockstep {

// How one attempt at a job ended.
struct Ending {
  int status = 0;
  // What the launcher should tell the user. Empty if the ranks have already explained the end.
  std::string message;
  bool may_restart = false;
  // Whether a stop signal was the reason for the end, even if stopping then failed.
  bool was_stopped = false;
  // The host on which rank 0 ran. Empty if rank 0 did not start.
  std::string first_host;
  // The hosts of the ranks that crashed, fell silent or met an error alone.
  std::set<std::string> blamed_hosts;
};

// Follows a job through the rank monitors' reports, and decides when it is over and which rank is
// to blame. It has no clock: the caller reports the passing of time through Pass.
class JobStatus {
 public:
  explicit JobStatus(const Launch& launch);

  // Notes a rank monitor's heartbeat. Returns true if it is the first for that rank.
  bool NoteAlive(int rank, const std::string& host);
  void NoteStatus(int rank, int wait_status);
  // Notes a piece of a rank's standard error, which may name the ranks at fault.
  void NoteOutput(std::string_view text);
  void NoteStop(int signal);
  void Pass(double seconds);

  bool is_stopping() const { return stop_signal_ != 0; }
  bool AllHaveStarted() const;
  bool HasFailed() const { return !failed_.empty(); }
  // Whether the launcher should stop waiting, because a rank has failed or been silent for too
  // long.
  bool IsOver() const;

  // Explains how the job ended. `mpirun_status` is from waitpid, or empty if mpirun had to be
  // killed.
  Ending Conclude(std::optional<int> mpirun_status) const;

 private:
  struct Rank {
    double silent_for = 0;
    bool is_frozen = false;
    std::optional<int> end;
  };

  Ending Explain(std::optional<int> mpirun_status) const;
  std::vector<int> Unfinished(double silent_for = 0) const;
  // Among the ranks that failed, the one that the others' failures most likely follow from.
  int FirstTrueFailure() const;
  std::vector<int> Culprits() const;
  // After an error that all ranks share: those that did not end with the others.
  std::vector<int> LeftBehind() const;
  Ending BlameRank(int rank) const;
  Ending Stopped() const;

  const Launch& launch_;
  std::vector<Rank> ranks_;
  // Each rank's host, which is empty until that rank has started.
  std::vector<std::string> hosts_;
  // The ranks that failed, in the order of their reports.
  std::vector<int> failed_;
  std::vector<int> named_in_error_;
  std::vector<int> named_by_watchdog_;
  double since_failure_ = 0;
  int stop_signal_ = 0;
  bool was_running_at_stop_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_JOB_STATUS_H_
