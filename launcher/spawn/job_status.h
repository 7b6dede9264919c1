#ifndef LOCKSTEP_LAUNCHER_SPAWN_JOB_STATUS_H_
#define LOCKSTEP_LAUNCHER_SPAWN_JOB_STATUS_H_

#include <optional>
#include <string>
#include <vector>

#include "launcher/spawn/spawn.h"

namespace lockstep {

// How one try at a job ended.
struct Ending {
  int status = 0;
  // Empty if the ranks have said all there is to say.
  std::string message;
  bool may_restart = false;
  // Whether a signal asked for the end, whatever came of it.
  bool was_stopped = false;
  // Where rank 0 ran. Empty if it did not start.
  std::string first_host;
};

// What the keepers' reports say of a job, and whose fault its end was. It has no clock of its own.
class JobStatus {
 public:
  explicit JobStatus(const Launch& launch);

  // True the first time for that rank.
  bool NoteAlive(int rank, const std::string& host);
  void NoteStatus(int rank, int wait_status);
  void NoteStop(int signal);
  void Pass(double seconds);

  bool is_stopping() const { return stop_signal_ != 0; }
  bool AllHaveStarted() const;
  bool HasFailed() const { return !failed_.empty(); }
  // Whether nothing more is to be gained by waiting.
  bool IsOver() const;

  // `mpirun_status` is from waitpid, or empty if mpirun had to be ended.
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
  Ending BlameRank(int rank) const;
  Ending Stopped() const;

  const Launch& launch_;
  std::vector<Rank> ranks_;
  // Empty until a rank has started.
  std::vector<std::string> hosts_;
  // In the order of their reports.
  std::vector<int> failed_;
  double since_failure_ = 0;
  int stop_signal_ = 0;
  bool was_running_at_stop_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_LAUNCHER_SPAWN_JOB_STATUS_H_
