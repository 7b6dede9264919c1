#include "launcher/spawn/supervisor.h"

#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "comm/transport/mpi/mpi_world.h"
#include "launcher/spawn/mpirun.h"
#include "launcher/spawn/output_relay.h"
#include "launcher/spawn/rank_logs.h"
#include "launcher/spawn/rank_monitor.h"
#include "launcher/spawn/report.h"
#include "ops/base/stopwatch.h"

namespace lockstep {
namespace {

constexpr int kTickMs = 100;
constexpr double kSecondsUntilKill = 2;

class Supervisor {
 public:
  Supervisor(const Launch& launch, const SignalQueue& stop_signals)
      : launch_(launch), stop_signals_(stop_signals), status_(launch), logs_(launch.log_folder) {}

  Ending Run() {
    OutputRelay relay(launch_.output);
    std::optional<int> own_status;
    {
      Mpirun mpirun(launch_, [&] {
        relay.RedirectThisChild();
        reports_.BecomeWriter(STDERR_FILENO);
      });
      relay.Start();
      for (Stopwatch stopwatch;
           !(own_status = mpirun.Status()) && !ends_now_ && !status_.IsOver();) {
        Listen(mpirun);
        if (relay.has_failed() && !std::exchange(has_lost_output_, true)) OnLostOutput(mpirun);
        // Time does not count while nobody reads our output, since mpirun may then be unable to
        // pass reports on.
        const double seconds = stopwatch.LapAwake();
        if (!relay.is_blocked()) status_.Pass(seconds);
      }
      while (ReadReports()) continue;
      ends_now_ = true;
      // The order is repeated, since it misses the rank monitors that have yet to start.
      for (const Stopwatch waited; !mpirun.Status() && waited.seconds() < kSecondsUntilKill;) {
        mpirun.Signal(kKillOrder);
        Listen(mpirun);
      }
      // A signal sent to every process may have ended a starting mpirun before the launcher read
      // it.
      OnSignal(stop_signals_.Next(), mpirun);
    }
    relay.Finish();
    if (interrupts_ > 1) return {1, "ended by a second Ctrl-C, without saving"};
    const Ending ending = status_.Conclude(own_status);
    if (ending.status != EX_TEMPFAIL) relay.RequireAllWritten();
    return ending;
  }

 private:
  void Listen(const Mpirun& mpirun) {
    WaitForInput({stop_signals_.descriptor(), child_ends_.descriptor(), reports_.reader()},
                 kTickMs);
    child_ends_.Next();
    ReadReports();
    OnSignal(stop_signals_.Next(), mpirun);
  }

  void OnSignal(int signal, const Mpirun& mpirun) {
    if (signal == 0) return;
    interrupts_ += signal == SIGINT ? 1 : 0;
    if (interrupts_ > 1) mpirun.Signal(SIGKILL);
    if (status_.is_stopping()) return;
    status_.NoteStop(signal);
    // Until all ranks run, none has trained, and a forwarded signal could miss some.
    ends_now_ = ends_now_ || launch_.program == RankProgram::kLockstep || !status_.AllHaveStarted();
    if (!ends_now_) mpirun.Signal(kStopOrder);
  }

  // Handles a failed write to standard output. A trainer goes on, and a user's program gets the
  // SIGPIPE that it would get if it ran alone.
  void OnLostOutput(const Mpirun& mpirun) {
    if (launch_.program == RankProgram::kTrainer) return;
    // MPICH's mpirun does not pass kClosedOutputOrder on.
    if (launch_.program == RankProgram::kLockstep || FamilyOfMpi() == MpiFamily::kMpich)
      return OnSignal(SIGPIPE, mpirun);
    mpirun.Signal(kClosedOutputOrder);
  }

  void Show(std::string_view text) const { WriteLog(text, stop_signals_, status_.is_stopping()); }

  bool ReadReports() {
    const std::string text = reports_.Read(1 << 16);
    for (const char c : text) {
      line_ += c;
      if (c == '\n') OnLine(std::exchange(line_, ""));
    }
    return !text.empty();
  }

  void OnLine(const std::string& line) {
    const std::optional<Report> report = Report::FromLine(line);
    if (report.has_value() && report->rank >= 0 && report->rank < launch_.ranks)
      return OnReport(*report);
    logs_.Write("mpirun", line);
    // Once the cause of the end is known, mpirun's guesses at it would mislead.
    if (!status_.HasFailed() && !status_.is_stopping() && !ends_now_ && !has_lost_output_)
      Show(line);
  }

  void OnReport(const Report& report) {
    const std::string log = absl::StrCat("rank-", report.rank);
    if (report.kind == Report::Kind::kOutput) {
      logs_.Write(log, report.text);
      Show(report.text);
      status_.NoteOutput(report.text);
    } else if (ends_now_) {
      // What happens to a rank now is the launcher's own doing.
    } else if (report.kind == Report::Kind::kAlive) {
      if (status_.NoteAlive(report.rank, report.text))
        logs_.Note(log, "started on host " + report.text);
    } else if (int status = 0; absl::SimpleAtoi(report.text, &status)) {
      status_.NoteStatus(report.rank, status);
      logs_.Note(log, DescribeEnd(status));
    }
  }

  const Launch& launch_;
  const SignalQueue& stop_signals_;
  const SignalQueue child_ends_{{SIGCHLD}};
  JobStatus status_;
  RankLogs logs_;
  Pipe reports_;
  std::string line_;
  int interrupts_ = 0;
  bool ends_now_ = false;
  bool has_lost_output_ = false;
};

}  // namespace

Ending Supervise(const Launch& launch, const SignalQueue& stop_signals) {
  return Supervisor(launch, stop_signals).Run();
}

}  // namespace lockstep
