#include "launcher/spawn/job_status.h"

#include <sys/wait.h>
#include <sysexits.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "comm/group/hang_detector.h"
#include "launcher/spawn/process.h"

namespace lockstep {
namespace {

// How long the other ranks get to end after one has failed. Ranks that share an error exit
// together, but after a crash the others would only wait.
constexpr double kSecondsAfterExit = 3;
constexpr double kSecondsAfterCrash = 0.3;
// Added to the timeout, so that the ranks' own watchdog, which knows more, reports a hang first.
constexpr double kSecondsAfterTimeout = 3;

int CodeOf(int wait_status) { return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1; }

std::string_view RemedyFor(int wait_status) {
  const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  if (signal == SIGXFSZ) return "; raise `ulimit -f`";
  return signal == SIGBUS ? "; see whether /dev/shm is full there, or a file was cut short" : "";
}

std::vector<int> RanksNamedIn(std::string_view text, int ranks) {
  std::vector<int> named;
  for (const std::string_view piece : absl::StrSplit(text, " rank ")) {
    int rank = -1;
    std::from_chars(piece.begin(), piece.end(), rank);
    if (rank >= 0 && rank < ranks) named.push_back(rank);
  }
  return named;
}

}  // namespace

JobStatus::JobStatus(const Launch& launch)
    : launch_(launch), ranks_(launch.ranks), hosts_(launch.ranks) {}

bool JobStatus::NoteAlive(int rank, const std::string& host) {
  // A frozen rank counts as silent although its monitor goes on reporting, since no watchdog may be
  // left to notice it.
  if (!ranks_[rank].is_frozen) ranks_[rank].silent_for = 0;
  return std::exchange(hosts_[rank], host).empty();
}

void JobStatus::NoteStatus(int rank, int wait_status) {
  ranks_[rank].is_frozen = WIFSTOPPED(wait_status);
  if (WIFSTOPPED(wait_status) || WIFCONTINUED(wait_status)) return;
  ranks_[rank].end = wait_status;
  if (wait_status != 0) failed_.push_back(rank);
}

void JobStatus::NoteOutput(std::string_view text) {
  if (const size_t at = text.rfind(" (on rank "); at != std::string_view::npos)
    named_in_error_ = RanksNamedIn(text.substr(at), launch_.ranks);
  // A watchdog's verdict starts with the ranks at fault. Later ones only follow from the first.
  if (const size_t at = text.find("lockstep: rank ");
      at != std::string_view::npos && named_by_watchdog_.empty())
    named_by_watchdog_ =
        RanksNamedIn(text.substr(at, text.find(": ", at + 10) - at), launch_.ranks);
}

void JobStatus::NoteStop(int signal) {
  stop_signal_ = signal;
  was_running_at_stop_ = AllHaveStarted();
}

void JobStatus::Pass(double seconds) {
  for (Rank& rank : ranks_) rank.silent_for += seconds;
  if (HasFailed()) since_failure_ += seconds;
}

bool JobStatus::AllHaveStarted() const { return std::ranges::count(hosts_, "") == 0; }

bool JobStatus::IsOver() const {
  if (HasFailed()) {
    const bool crashed = WIFSIGNALED(ranks_[FirstTrueFailure()].end.value_or(0));
    return since_failure_ >= (crashed ? kSecondsAfterCrash : kSecondsAfterExit);
  }
  // Once all ranks have finished, the timeout bounds the wait for mpirun.
  const bool all_finished = Unfinished().empty();
  return std::ranges::any_of(ranks_, [&](const Rank& rank) {
    return (all_finished || !rank.end.has_value()) &&
           rank.silent_for >= launch_.timeout_seconds + kSecondsAfterTimeout;
  });
}

Ending JobStatus::Conclude(std::optional<int> mpirun_status) const {
  Ending ending = Explain(mpirun_status);
  ending.was_stopped = ending.status == EX_TEMPFAIL || (is_stopping() && ending.status == 1);
  ending.may_restart = ending.may_restart && !is_stopping();
  ending.first_host = hosts_[0];
  for (const int rank : Culprits()) {
    if (!hosts_[rank].empty()) ending.blamed_hosts.insert(hosts_[rank]);
  }
  return ending;
}

Ending JobStatus::Explain(std::optional<int> mpirun_status) const {
  if (HasFailed()) return BlameRank(FirstTrueFailure());
  if (Unfinished().empty() && mpirun_status == 0) return {};
  // A trainer that was running counts as stopped, with its work saved, only if its ranks say so.
  if (is_stopping() && !(launch_.program == RankProgram::kTrainer && was_running_at_stop_))
    return Stopped();

  std::string message = "mpirun did not end after its ranks";
  if (mpirun_status.has_value()) {
    message = absl::StrCat("mpirun ", DescribeEnd(*mpirun_status), " before the job had finished",
                           RemedyFor(*mpirun_status));
  } else if (std::ranges::count(hosts_, "") == std::ssize(hosts_)) {
    message = absl::StrCat("mpirun started no rank within ", launch_.timeout_seconds, " s");
  } else if (!Unfinished().empty()) {
    message = absl::StrCat("no word for ", launch_.timeout_seconds, " s from ",
                           NameRanks(Unfinished(launch_.timeout_seconds), hosts_));
  }
  if (!AllHaveStarted() && !launch_.hosts.empty()) {
    absl::StrAppend(
        &message, ". Check that ssh reaches ",
        absl::StrJoin(launch_.hosts, ", ", [](auto* out, const Host& host) { *out += host.name; }),
        " with no password, and that each has Lockstep at the same path");
  }
  return {1, message, /*may_restart=*/true};
}

std::vector<int> JobStatus::Unfinished(double silent_for) const {
  std::vector<int> found;
  for (int rank = 0; rank < launch_.ranks; ++rank) {
    if (!ranks_[rank].end.has_value() && ranks_[rank].silent_for >= silent_for)
      found.push_back(rank);
  }
  return found;
}

int JobStatus::FirstTrueFailure() const {
  return *std::ranges::min_element(failed_, {}, [&](int rank) {
    const int status = ranks_[rank].end.value_or(0);
    // Once a watchdog has ended its rank, MPI may abort the others.
    if (!named_by_watchdog_.empty() && CodeOf(status) == 1) return -1;
    if (WIFSIGNALED(status)) return is_stopping() && WTERMSIG(status) == SIGTERM ? 5 : 0;
    const int code = CodeOf(status);
    return code == EX_TEMPFAIL ? 4 : code == 1 ? 3 : code == 2 ? 2 : 1;
  });
}

std::vector<int> JobStatus::Culprits() const {
  if (!named_by_watchdog_.empty()) return named_by_watchdog_;
  if (!HasFailed()) return Unfinished(launch_.timeout_seconds);
  const int first = FirstTrueFailure();
  if (CodeOf(ranks_[first].end.value_or(0)) != 1) return {first};
  if (!named_in_error_.empty()) return named_in_error_;
  // A rank that fails alone leaves all the others behind.
  const std::vector<int> left = LeftBehind();
  return failed_.size() == 1 && left.size() > 1 ? failed_ : left;
}

// Lockstep's ranks end together, so any that is left was frozen, cut off or stuck.
std::vector<int> JobStatus::LeftBehind() const {
  std::vector<int> left = Unfinished();
  const auto is_awake = [&](int other) { return !ranks_[other].is_frozen; };
  if (!std::ranges::all_of(left, is_awake)) std::erase_if(left, is_awake);
  return left;
}

Ending JobStatus::BlameRank(int rank) const {
  const int status = ranks_[rank].end.value_or(0);
  if (is_stopping() && launch_.program != RankProgram::kTrainer && WIFSIGNALED(status) &&
      WTERMSIG(status) == SIGTERM)
    return Stopped();
  const int code = CodeOf(status);
  const bool is_final = code == 2 || code == EX_TEMPFAIL;
  Ending ending{.status = is_final ? code : 1, .may_restart = !is_final};

  std::vector<std::string> parts;
  if (launch_.program == RankProgram::kAny ? code != EX_TEMPFAIL : code != 1 && !is_final)
    parts.push_back(absl::StrCat("rank ", rank, " ", DescribeEnd(status), " on host ", hosts_[rank],
                                 RemedyFor(status)));
  if (const std::vector<int> left = LeftBehind(); code == 1 && !left.empty())
    parts.push_back(NameRanks(left, hosts_) + " had to be ended");
  ending.message = absl::StrJoin(parts, ", and ");
  return ending;
}

Ending JobStatus::Stopped() const {
  const std::string stopped = absl::StrCat("stopped by ", NameOfSignal(stop_signal_));
  if (launch_.program != RankProgram::kTrainer) return {1, stopped};
  return {EX_TEMPFAIL, stopped + " during start-up"};
}

}  // namespace lockstep
