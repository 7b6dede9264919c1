// Trains one job again and again under random faults. tools/soak sets how many, and the seed.

#include <sys/wait.h>

#include <array>
#include <csignal>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "launcher/spawn/process.h"
#include "ops/base/stopwatch.h"
#include "runtime/world/host.h"
#include "tests/recovery/recovery.h"

namespace lockstep {
namespace {

enum Fault : uint8_t {
  kKilledRank,
  kFrozenRank,
  kKilledLauncher,
  kTerminated,
  kAllTerminated,
  kClosedLog,
  kCutLink,
  kFaultKinds
};

constexpr std::array kFaultNames = {
    "a killed rank", "a frozen rank", "a killed launcher", "SIGTERM", "SIGTERM to every process",
    "a closed log",  "a cut link"};
constexpr double kDeadline = 3;

class SoakTest : public RecoveryTest {
 protected:
  pid_t Launch(int ranks, bool on_two_hosts, const Words& more, const Words& prefix = {}) {
    const bool shards = is_logical() ? Draw(2) == 0 : is_sharded_;
    const Words train =
        Words{Binary()} +
        ResumeWith(ranks,
                   Words{"train.epochs=30", "train.checkpoint_every=3", "train.log_every=7",
                         is_sharded_ ? "train.output=private/run" : "train.output=run",
                         shards ? "train.tables=sharded" : "train.tables=replicated",
                         shards ? "train.shard_optimizer=true" : "train.shard_optimizer=false",
                         absl::StrCat("train.logical_ranks=", logical_ranks_),
                         absl::StrCat("train.timeout_seconds=", kDeadline)} +
                       job_);
    const Words hosts = {"--hosts", absl::StrCat("a:", ranks - ranks / 2, ",b:", ranks / 2)};
    // Each of two hosts would take all of this machine's cores, and miss deadlines timed on one.
    const Words one_thread = {"env", "OMP_NUM_THREADS=1", "OMPI_MCA_mpi_yield_when_idle=1"};
    return Start(prefix + one_thread +
                 (on_two_hosts ? Words{Hosts(), "run"} + train + hosts : train) + more);
  }

  bool is_logical() const { return logical_ranks_ > 0; }
  int DrawRanks(int least) {
    return is_logical() ? least + static_cast<int>(Draw(logical_ranks_ - least + 1)) : 2;
  }
  // Each kind comes once. After that, those that wait out a deadline or the whole job are rarer.
  Fault NextFault() {
    const int kinds = has_hosts_ ? kFaultKinds : kCutLink;
    if (injected_ < kinds) return static_cast<Fault>(injected_);
    constexpr std::array kQuick = {kKilledRank, kKilledLauncher, kTerminated, kAllTerminated};
    return Draw(6) == 0 ? static_cast<Fault>(Draw(kinds)) : kQuick[Draw(kQuick.size())];
  }

  static bool HasEnded(pid_t launcher) {
    siginfo_t info{};
    waitid(P_PID, launcher, &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid != 0;
  }

  // For a job that `goes_on` to its end, the time counts from its last record, since a busy machine
  // may make it slow.
  bool EndsInTime(pid_t launcher, bool goes_on) const {
    const auto logged = [&] {
      std::error_code absent;
      return goes_on ? std::filesystem::file_size(folder_.path() / "run/metrics.jsonl", absent) : 0;
    };
    while (!HasEnded(launcher)) {
      const uintmax_t before = logged();
      if (!Eventually([&] { return HasEnded(launcher) || logged() != before; }, kDeadline + 10))
        return false;
    }
    return true;
  }

  // False if there is nothing yet, or nothing left, to do that to.
  bool Inject(Fault fault, pid_t launcher) {
    if (HasEnded(launcher)) return false;
    if (fault == kCutLink) {
      const pid_t cutter =
          StartChild({Hosts(), "cut", absl::StrCat(launcher)}, [] { close(STDERR_FILENO); });
      int status = 0;
      waitpid(cutter, &status, 0);
      return status == 0;
    }
    if (fault == kAllTerminated) {
      SignalEveryProcess(SIGTERM);
      return true;
    }
    if (fault == kClosedLog) {
      pid_t reader = 0;
      return absl::SimpleAtoi(folder_.Read("reader"), &reader) && kill(reader, SIGKILL) == 0;
    }
    if (fault == kKilledLauncher || fault == kTerminated)
      return kill(launcher, fault == kTerminated ? SIGTERM : SIGKILL) == 0;
    const std::map<int, pid_t> ranks = RankProcesses();
    if (ranks.empty()) return false;
    return kill(std::next(ranks.begin(), Draw(std::ssize(ranks)))->second,
                fault == kKilledRank ? SIGKILL : SIGSTOP) == 0;
  }

  // The newest checkpoint is no older than the newest record, and is the one that the job names.
  void ExpectNoStepLost(const Finished& stopped, bool has_launcher) const {
    EXPECT_EQ(stopped.status, 75) << stopped.err;
    int64_t saved = 0;
    for (const std::string& name : Checkpoints())
      saved = std::max<int64_t>(saved, std::stoll(name.substr(name.find('-') + 1)));
    for (const nlohmann::json& record : Records("step")) EXPECT_LE(record.at("step"), saved);
    if (absl::StrContains(stopped.err, "and saved")) {
      EXPECT_EQ(ExpectStoppedAndSaved(stopped), absl::StrCat(saved));
    }
    if (!has_launcher) return;
    EXPECT_THAT(stopped.err,
                HasSubstr(saved > 0 ? absl::StrCat("/step-", saved, "\n") : "has no checkpoint"));
  }

  // Launches the job once, and returns whether it finished.
  bool RunWith(Fault fault, double moment) {
    const bool on_two_hosts = fault == kCutLink || (has_hosts_ && Draw(is_logical() ? 4 : 2) == 0);
    // A lone rank is its own launcher.
    const int ranks = DrawRanks(on_two_hosts || fault <= kFrozenRank ? 2 : 1);
    const bool restarts = fault <= kFrozenRank && Draw(4) == 0;
    SCOPED_TRACE(absl::StrCat("fault ", injected_ + 1, ": ", kFaultNames[fault], " after ", moment,
                              " s, with ", ranks, " ranks", on_two_hosts ? " on two hosts" : ""));
    const Words through_a_pipe = {"bash", "-c",
                                  "exec 2> >(exec cat >&2); echo $! >reader; exec \"$@\"", "-"};
    const pid_t launcher = Launch(ranks, on_two_hosts, {"--max-restarts", restarts ? "1" : "0"},
                                  fault == kClosedLog ? through_a_pipe : Words());
    // Until then `launcher` is in this machine's own network, and is no lockstep yet.
    EXPECT_TRUE(Eventually([&] {
      std::error_code ended;
      return std::filesystem::equivalent(absl::StrCat("/proc/", launcher, "/exe"), Binary(), ended);
    }));
    usleep(static_cast<useconds_t>(moment * 1e6));
    bool was_hit = false;
    bool had_started = false;
    Eventually([&] {
      had_started = absl::StrContains(folder_.Read("err"), "training on");
      const char* const phase = Exists("run/checkpoints/.partial") ? "in a save"
                                : had_started                      ? "in training"
                                                                   : "at start-up";
      was_hit = Inject(fault, launcher);
      if (was_hit) ++tally_[absl::StrCat(kFaultNames[fault], " ", phase)];
      return was_hit || HasEnded(launcher);
    });
    injected_ += was_hit ? 1 : 0;

    const bool goes_on = restarts || fault == kClosedLog;
    EXPECT_TRUE(EndsInTime(launcher, goes_on)) << folder_.Read("err");
    kill(launcher, SIGKILL);
    const Finished finished = Wait(launcher);
    EXPECT_TRUE(Eventually([&] { return Processes().empty(); }, kDeadline + 10)) << finished.err;
    EXPECT_NE(finished.status, 2) << finished.err;
    EXPECT_THAT(finished.err, Not(HasSubstr("damaged")));
    if (goes_on) {
      EXPECT_EQ(finished.status, 0) << finished.err;
    }
    if ((fault == kTerminated || fault == kAllTerminated) && had_started && finished.status != 0)
      ExpectNoStepLost(finished, /*has_launcher=*/ranks > 1);
    return finished.status == 0;
  }

  void Soak();

  int64_t Draw(int64_t count) { return static_cast<int64_t>(random_() % count); }

  const bool has_hosts_ = TestDevice() == Device::kCpu && CanMakeHosts();
  std::mt19937 random_{
      static_cast<uint32_t>(IntegerFromEnvironment("LOCKSTEP_SOAK_SEED").value_or(1))};
  bool is_sharded_ = false;
  // If not 0, each start takes a random number of ranks and a random layout.
  int logical_ranks_ = 0;
  // Settings that only this job has.
  Words job_;
  double seconds_to_finish_ = 0;
  int injected_ = 0;
  std::map<std::string, int> tally_;
};

void SoakTest::Soak() {
  const int faults = IntegerFromEnvironment("LOCKSTEP_SOAK_FAULTS").value_or(kFaultKinds);
  if (!has_hosts_) std::cout << "No link is cut: this machine makes no network namespaces.\n";
  const Stopwatch stopwatch;
  ASSERT_EQ(Wait(Launch(is_logical() ? 1 : 2, false, {"--set", "train.output=whole"})).status, 0);
  seconds_to_finish_ = stopwatch.seconds();

  int runs = 0;
  for (; injected_ < faults && !HasFailure(); ++runs) {
    // The second host cannot see a sharded run, so only jobs on one save side by side.
    const std::filesystem::path hidden = folder_.path() / "private/run";
    for (const auto& old : {folder_.path() / "run", hidden}) std::filesystem::remove_all(old);
    if (is_sharded_) {
      std::filesystem::create_directories(hidden);
      std::filesystem::create_directory_symlink(hidden, folder_.path() / "run");
    }
    bool has_finished = false;
    while (!has_finished && injected_ < faults && !HasFailure()) {
      const Fault fault = NextFault();
      // Many ranks take longer to start than one takes to finish.
      const double latest = (is_logical() ? 1.2 : 0.6) * seconds_to_finish_;
      has_finished = RunWith(fault, latest * static_cast<double>(Draw(1000)) / 1000);
    }
    if (!has_finished) {
      ASSERT_EQ(Wait(Launch(DrawRanks(1), false, {})).status, 0) << folder_.Read("err");
    }
    EXPECT_TRUE(ModelBytes() == ModelBytes("whole"));
    EXPECT_EQ(History(), History("whole"));
  }
  for (const auto& [fault, count] : tally_) std::cout << count << " x " << fault << "\n";
  std::cout << injected_ << " faults in " << runs << " runs and " << stopwatch.seconds() << " s\n";
}

TEST_F(SoakTest, NoFaultHangsOrLeavesAProcessOrChangesTheModel) {
  UseTextJob();
  Soak();
}

TEST_F(SoakTest, NorWithShardedTablesAndOptimizerState) {
  UseTextJob();
  is_sharded_ = true;
  Soak();
}

TEST_F(SoakTest, WithLogicalRanksAnyNumberOfRanksGoesOnToTheBitsOfOne) {
  UseTextJob();
  logical_ranks_ = 8;
  Soak();
}

TEST_F(SoakTest, WithLogicalRanksAndCheckpointsInTheBackgroundToo) {
  logical_ranks_ = 8;
  job_ = {"model.features=300000", "model.factors=3", "optimizer.kind=adagrad", "train.keep=last",
          "train.checkpoint_every=13"};
  Soak();
}

}  // namespace
}  // namespace lockstep
